package apus.tests;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Scanner;
import java.util.concurrent.FutureTask;
import javax.naming.Binding;
import javax.naming.CompositeName;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NameClassPair;
import javax.naming.NamingException;
import org.apache.qpid.jms.JmsConnection;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsDestination;
import org.apache.qpid.jms.policy.JmsDefaultPrefetchPolicy;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.support.destination.JndiDestinationResolver;

/** Works in a JNDI context, as standard input tells it: one command a line, with tabs between the words. */
public final class Explorer {
    private static final long PATIENCE_MILLIS = 30_000;

    private final List<Connection> connections = new ArrayList<>();
    /** By address. */
    private final Map<String, Destination> temporaries = new HashMap<>();
    private final Map<String, MessageConsumer> consumers = new HashMap<>();
    private Properties environment = new Properties();
    private Context context;
    private Session session;
    private FutureTask<String> pending;

    private Explorer() {}

    public static void main(String[] arguments) throws Exception {
        Explorer explorer = new Explorer();
        for (Scanner input = Program.input(); input.hasNextLine(); ) {
            String[] words = input.nextLine().split("\t", -1);
            try {
                Program.report("answer", "ok", explorer.run(words[0], Arrays.copyOfRange(words, 1, words.length)));
            } catch (NamingException | JMSException | org.springframework.jms.JmsException error) {
                String message = String.valueOf(error.getMessage()).replaceAll("\\s", " ");
                Program.report("answer", error.getClass().getSimpleName(), message);
            }
        }
        explorer.disconnect();
    }

    private Object run(String command, String[] words) throws Exception {
        switch (command) {
            case "open":
                environment = new Properties();
                for (int key = 0; key < words.length; key += 2) {
                    environment.put(words[key], words[key + 1]);
                }
                context = words.length == 0 ? new InitialContext() : new InitialContext(environment);
                return "";
            case "enter":
                context = (Context) context.lookup(new CompositeName(words[0]));
                return describe(context);
            case "lookup":
                return describe(context.lookup(words[0]));
            case "begin_lookup":
                pending = new FutureTask<>(() -> describe(context.lookup(words[0])));
                new Thread(pending).start();
                return "";
            case "lookup_is_done":
                return pending.isDone();
            case "end_lookup":
                return pending.get();
            case "list":
                return list(words[0]);
            case "bindings":
                return bindings(words[0]);
            case "bind":
                context.bind(words[0], temporaries.get(words[1]));
                return "";
            case "rebind":
                context.rebind(words[0], temporaries.get(words[1]));
                return "";
            case "unbind":
                context.unbind(words[0]);
                return "";
            case "threads_started":
                return ManagementFactory.getThreadMXBean().getTotalStartedThreadCount();
            default:
                return runJms(command, words);
        }
    }

    private Object runJms(String command, String[] words) throws JMSException, NamingException {
        switch (command) {
            case "connect":
                connections.add(((ConnectionFactory) context.lookup(words[0])).createConnection());
                latest().start();
                session = latest().createSession();
                int prefetch = ((JmsDefaultPrefetchPolicy) latest().getPrefetchPolicy()).getQueuePrefetch();
                return latest().getClientID() + " " + prefetch;
            case "peer":
                return latest().getConnectedURI();
            case "disconnect":
                disconnect();
                return "";
            case "temporary":
                Destination made =
                        words[0].equals("queue") ? session.createTemporaryQueue() : session.createTemporaryTopic();
                String address = ((JmsDestination) made).getAddress();
                temporaries.put(address, made);
                consumers.put(address, session.createConsumer(made));
                return address;
            case "send":
                session.createProducer((Destination) context.lookup(words[0]))
                        .send(session.createTextMessage(words[1]));
                return "";
            case "receive":
                return consumers.get(words[0]).receive(PATIENCE_MILLIS).getBody(String.class);
            case "spring_send":
                JndiDestinationResolver resolver = new JndiDestinationResolver();
                resolver.setJndiEnvironment(environment);
                resolver.setResourceRef(true);
                resolver.setFallbackToDynamicDestination(true);
                JmsTemplate template = new JmsTemplate((ConnectionFactory) context.lookup("ConnectionFactory"));
                template.setDestinationResolver(resolver);
                template.setPubSubDomain(words[0].equals("topic"));
                template.convertAndSend(words[1], words[2]);
                return "";
            default:
                throw new IllegalArgumentException(command);
        }
    }

    private JmsConnection latest() {
        return (JmsConnection) connections.get(connections.size() - 1);
    }

    private void disconnect() {
        for (Connection connection : connections) {
            try {
                connection.close();
            } catch (JMSException error) {
                System.err.println("closing a connection whose router is gone: " + error);
            }
        }
        connections.clear();
    }

    private String list(String name) throws NamingException {
        List<String> fields = new ArrayList<>();
        for (NameClassPair pair : Collections.list(context.list(name))) {
            fields.addAll(List.of(pair.getName(), pair.getClassName()));
        }
        return String.join("\t", fields);
    }

    private String bindings(String name) throws NamingException {
        List<String> fields = new ArrayList<>();
        for (Binding binding : Collections.list(context.listBindings(name))) {
            fields.addAll(List.of(binding.getName(), describe(binding.getObject())));
        }
        return String.join("\t", fields);
    }

    private static String describe(Object object) throws NamingException {
        if (object instanceof Context) {
            return "Context " + ((Context) object).getNameInNamespace();
        }
        return object.getClass().getSimpleName() + " " + (object instanceof JmsDestination
                ? ((JmsDestination) object).getAddress()
                : ((JmsConnectionFactory) object).getRemoteURI());
    }
}
