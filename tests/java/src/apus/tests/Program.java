package apus.tests;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Scanner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import javax.naming.CommunicationException;
import javax.naming.InitialContext;
import javax.naming.NamingException;

/**
 * What the test programs share. They use JMS and JNDI alone, take their options from system
 * properties, and report events on standard output: one a line, with tabs between the fields.
 */
final class Program {
    private static final PrintStream OUT =
            new PrintStream(new FileOutputStream(FileDescriptor.out), true, StandardCharsets.UTF_8);
    private static final long RECONNECT_PAUSE_MILLIS = 20;

    interface Work {
        void run(Connection connection, Destination destination) throws JMSException;
    }

    private Program() {}

    static void report(Object... fields) {
        OUT.println(Arrays.stream(fields).map(String::valueOf).collect(Collectors.joining("\t")));
    }

    static Scanner input() {
        return new Scanner(System.in, StandardCharsets.UTF_8);
    }

    /** A test ends a program by closing its standard input. */
    static Future<Void> endOfInput() {
        return CompletableFuture.runAsync(() -> input().tokens().forEach(ignored -> {}), task -> {
            Thread reader = new Thread(task);
            reader.setDaemon(true);
            reader.start();
        });
    }

    /** Runs the work on the name in {@code destination}; with {@code reconnect}, until it returns. */
    static void connected(Work work) throws InterruptedException, JMSException, NamingException {
        // Never closed, as in most applications: the program must end all the same.
        InitialContext context = new InitialContext();
        while (true) {
            try {
                Destination destination = (Destination) context.lookup(System.getProperty("destination"));
                ConnectionFactory factory = (ConnectionFactory) context.lookup("ConnectionFactory");
                try (Connection connection = factory.createConnection()) {
                    connection.start();
                    work.run(connection, destination);
                    return;
                }
            } catch (CommunicationException | JMSException error) {
                if (!Boolean.getBoolean("reconnect")) {
                    throw error;
                }
                System.err.println("reconnecting after " + error);
                Thread.sleep(RECONNECT_PAUSE_MILLIS);
            }
        }
    }
}
