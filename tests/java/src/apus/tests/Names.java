package apus.tests;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import javax.naming.InitialContext;
import javax.naming.NamingException;

/**
 * Looks up each line of standard input in one context that it never closes. The names of a line with
 * several are looked up by as many threads at once. It connects with each factory that it finds, and
 * stays connected.
 */
public final class Names {
    private final InitialContext context = new InitialContext();
    private final List<Connection> connections = new ArrayList<>();

    private Names() throws NamingException {}

    public static void main(String[] arguments) throws Exception {
        Names names = new Names();
        for (Scanner input = Program.input(); input.hasNextLine(); ) {
            String[] line = input.nextLine().split(" ");
            if (line[0].equals("?threads")) {
                Program.report("answer", Thread.activeCount());
            } else {
                Program.report("answer", line.length == 1 ? names.resolve(line[0]) : names.resolveAtOnce(line));
            }
        }
        for (Connection connection : names.connections) {
            connection.close();
        }
    }

    private String resolveAtOnce(String[] names) throws Exception {
        List<Callable<String>> lookups = new ArrayList<>();
        for (String name : names) {
            lookups.add(() -> ((Queue) context.lookup(name)).getQueueName());
        }
        ExecutorService threads = Executors.newFixedThreadPool(names.length);
        try {
            List<String> addresses = new ArrayList<>();
            for (Future<String> address : threads.invokeAll(lookups)) {
                addresses.add(address.get());
            }
            return String.join("\t", addresses);
        } finally {
            threads.shutdown();
        }
    }

    private String resolve(String name) {
        try {
            Object found = context.lookup(name);
            if (found instanceof Queue) {
                return "queue\t" + ((Queue) found).getQueueName();
            }
            if (found instanceof Topic) {
                return "topic\t" + ((Topic) found).getTopicName();
            }
            Connection connection = ((ConnectionFactory) found).createConnection();
            connections.add(connection);
            connection.start();
            return "connected\t" + connection.getClientID();
        } catch (NamingException | JMSException error) {
            return error.getClass().getSimpleName() + "\t" + error.getMessage();
        }
    }
}
