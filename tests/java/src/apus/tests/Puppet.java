package apus.tests;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.StringJoiner;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NamingException;

/**
 * Makes the calls that a test writes to standard input, so that the test itself reads as JMS code.
 *
 * <p>A line is an object's number, a method and its arguments, with tabs between. A value is a letter
 * for its type and then its text. Object 0 is the puppet.
 */
public final class Puppet {
    private final List<Object> objects = new ArrayList<>(List.of(this));

    private Puppet() {}

    public static void main(String[] arguments) throws Exception {
        Puppet puppet = new Puppet();
        for (Scanner input = Program.input(); input.hasNextLine(); ) {
            try {
                Program.report("answer", puppet.encode(puppet.call(input.nextLine().split("\t"))));
            } catch (InvocationTargetException failure) {
                Throwable cause = failure.getCause();
                Program.report("answer", "!" + cause.getClass().getSimpleName() + ": "
                        + String.valueOf(cause.getMessage()).replaceAll("\\s", " "));
            }
        }
        puppet.reset();
    }

    public Object lookupAs(String user, String password, String url, String name) throws NamingException {
        Map<String, String> environment = Map.of(
                Context.PROVIDER_URL, url, Context.SECURITY_PRINCIPAL, user, Context.SECURITY_CREDENTIALS, password);
        return new InitialContext(new Hashtable<>(environment)).lookup(name);
    }

    public Object lookup(String url, String name) throws NamingException {
        return new InitialContext(new Hashtable<>(Map.of(Context.PROVIDER_URL, url))).lookup(name);
    }

    /** Receives all that the router has for the consumer now, and returns the texts with a blank between. */
    public String drain(MessageConsumer consumer) throws JMSException {
        StringJoiner texts = new StringJoiner(" ");
        for (Message message = consumer.receiveNoWait(); message != null; message = consumer.receiveNoWait()) {
            texts.add(message.getBody(String.class));
        }
        return texts.toString();
    }

    public void reset() {
        for (Object object : objects) {
            if (object instanceof Connection) {
                try {
                    ((Connection) object).close();
                } catch (JMSException error) {
                    System.err.println("closing a connection whose router is gone: " + error);
                }
            }
        }
        objects.subList(1, objects.size()).clear();
    }

    private Object call(String[] line) throws ReflectiveOperationException {
        Object target = objects.get(Integer.parseInt(line[0]));
        Object[] arguments = Arrays.stream(line).skip(2).map(this::decode).toArray();
        for (Method method : target.getClass().getMethods()) {
            if (method.getName().equals(line[1]) && Modifier.isPublic(method.getDeclaringClass().getModifiers())) {
                try {
                    return method.invoke(target, arguments);
                } catch (IllegalArgumentException otherOverload) {
                    // What the method itself throws comes as an InvocationTargetException.
                }
            }
        }
        throw new NoSuchMethodException(String.join(" ", line));
    }

    private Object decode(String value) {
        String text = value.substring(1);
        switch (value.charAt(0)) {
            case 's':
                return text;
            case 'i':
                return Integer.valueOf(text);
            case 'b':
                return Boolean.valueOf(text);
            case 'o':
                return objects.get(Integer.parseInt(text));
            default:
                return null;
        }
    }

    private String encode(Object value) {
        if (value == null) {
            return "n";
        }
        if (value instanceof String) {
            return "s" + value;
        }
        if (value instanceof Integer || value instanceof Long) {
            return "i" + value;
        }
        if (value instanceof Boolean) {
            return "b" + value;
        }
        objects.add(value);
        return "o" + (objects.size() - 1);
    }
}
