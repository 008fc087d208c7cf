package apus.tests;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.util.Scanner;

/** Tries each {@code OPERATION NAME} on standard input, all on one connection, and reports how it ends. */
public final class Attempts {
    private Attempts() {}

    public static void main(String[] arguments) throws Exception {
        Program.connected((connection, destination) -> {
            for (Scanner input = Program.input(); input.hasNext(); ) {
                try {
                    attempt(connection, input.next(), input.next());
                    Program.report("answer", "done", "");
                } catch (JMSException error) {
                    Program.report("answer", error.getClass().getSimpleName(), error.getMessage());
                }
            }
        });
    }

    private static void attempt(Connection connection, String operation, String name) throws JMSException {
        try (Session session = connection.createSession()) {
            switch (operation) {
                case "send":
                    session.createProducer(session.createQueue(name)).send(session.createTextMessage(operation));
                    break;
                case "relay":
                    session.createProducer(null).send(session.createQueue(name), Samples.ofSize(session, 0, 10_000));
                    break;
                case "consume":
                    session.createConsumer(session.createQueue(name));
                    break;
                default:
                    throw new IllegalArgumentException("unknown operation " + operation);
            }
        }
    }
}
