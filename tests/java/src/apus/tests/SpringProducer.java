package apus.tests;

import java.util.Scanner;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;

/** For each number on standard input, sends so many numbered texts. It never retries: a failed send ends it. */
public final class SpringProducer {
    private SpringProducer() {}

    public static void main(String[] arguments) throws Exception {
        CachingConnectionFactory factory = new CachingConnectionFactory(SpringBeans.factory());
        JmsTemplate template = SpringBeans.template(factory, System.getProperty("destination"));
        try {
            int next = 0;
            for (Scanner input = Program.input(); input.hasNextInt(); ) {
                for (int end = next + input.nextInt(); next < end; next++) {
                    template.convertAndSend(String.valueOf(next));
                    Program.report("confirmed", next);
                }
            }
        } finally {
            factory.destroy();
        }
    }
}
