package apus.tests;

import jakarta.jms.Message;
import org.springframework.jms.core.JmsTemplate;

/** Receives {@code count} texts, each on a connection of its own, and every other one in a transaction. */
public final class SpringPoller {
    private SpringPoller() {}

    public static void main(String[] arguments) throws Exception {
        JmsTemplate template = SpringBeans.template(SpringBeans.factory(), System.getProperty("destination"));
        for (int received = 0; received < Integer.getInteger("count"); received++) {
            template.setSessionTransacted(received % 2 == 1);
            Message message = template.receive();
            Program.report("received", message.getBody(String.class), message.getJMSRedelivered(),
                    message.getIntProperty("JMSXDeliveryCount"));
        }
    }
}
