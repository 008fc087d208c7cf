package apus.tests;

import jakarta.jms.MessageConsumer;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;

/** For each number on standard input, calls {@code receiveNoWait} so often and reports the bodies. */
public final class Poller {
    private Poller() {}

    public static void main(String[] arguments) throws Exception {
        Program.connected((connection, destination) -> {
            MessageConsumer consumer = connection.createSession().createConsumer(destination);
            for (Scanner input = Program.input(); input.hasNextInt(); ) {
                List<String> bodies = new ArrayList<>();
                for (int polls = input.nextInt(); polls > 0; polls--) {
                    TextMessage message = (TextMessage) consumer.receiveNoWait();
                    if (message != null) {
                        bodies.add(message.getText());
                    }
                }
                Program.report("answer", bodies);
            }
        });
    }
}
