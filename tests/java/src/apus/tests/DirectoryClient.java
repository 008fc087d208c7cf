package apus.tests;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Scanner;
import javax.naming.InitialContext;
import javax.naming.NameClassPair;
import javax.naming.NamingException;
import javax.naming.ldap.LdapName;
import javax.naming.ldap.Rdn;

/**
 * An application that knows replicated names only. Each line of standard input is a command, with
 * tabs between its fields: {@code lookup NAME}, {@code lookup-cn VALUE}, {@code list}, or
 * {@code send FACTORY DESTINATION TEXT}.
 */
public final class DirectoryClient {
    private final InitialContext context = new InitialContext();

    private DirectoryClient() throws NamingException {}

    public static void main(String[] arguments) throws JMSException, NamingException {
        DirectoryClient client = new DirectoryClient();
        for (Scanner input = Program.input(); input.hasNextLine(); ) {
            try {
                Program.report("answer", client.run(input.nextLine().split("\t")));
            } catch (NamingException error) {
                Program.report("answer", error.getClass().getSimpleName());
            }
        }
    }

    private String run(String[] command) throws JMSException, NamingException {
        switch (command[0]) {
            case "lookup":
                return describe(context.lookup(command[1]));
            case "lookup-cn":
                return describe(context.lookup(new LdapName(List.of(new Rdn("cn", command[1])))));
            case "list":
                return list();
            case "send":
                try (JMSContext jms = ((ConnectionFactory) context.lookup(command[1])).createContext()) {
                    jms.createProducer().send((Destination) context.lookup(command[2]), command[3]);
                    return "sent\t" + jms.getClientID();
                }
            default:
                throw new IllegalArgumentException(command[0]);
        }
    }

    private String list() throws NamingException {
        List<String> names = new ArrayList<>();
        for (NameClassPair entry : Collections.list(context.list(""))) {
            LdapName dn = new LdapName(entry.getNameInNamespace());
            names.add((String) dn.getRdn(dn.size() - 1).getValue());
        }
        return String.join("\t", names);
    }

    private static String describe(Object found) throws JMSException {
        if (found instanceof Queue) {
            return "queue\t" + ((Queue) found).getQueueName();
        }
        return found instanceof Topic ? "topic\t" + ((Topic) found).getTopicName() : found.getClass().getName();
    }
}
