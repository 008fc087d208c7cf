package apus.connector;

import java.util.Hashtable;
import java.util.Map;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;
import javax.naming.NoInitialContextException;

/**
 * Holds one connection to a JMS provider for a router, and ends with it.
 *
 * <p>What uses the JMS API is written once, in the package {@code javax}. The build makes the package
 * {@code jakarta} from it, and the provider's connection factory decides which of the two is loaded.
 */
public final class Main {
    private Main() {}

    public static void main(String[] arguments) {
        Router router = new Router();
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> router.fail(Failure.describe(error)));
        try {
            Settings settings = new Settings(router.next());
            Context directory = directory(settings);
            Object factory = lookup(directory, "connection-factory-name", settings.factoryName);
            Object destination = lookup(directory, "destination-name", settings.destinationName);
            if (is(factory, "jakarta.jms.ConnectionFactory")) {
                apus.connector.jakarta.Dispatcher.serve(router, settings, factory, destination);
            } else if (is(factory, "javax.jms.ConnectionFactory")) {
                apus.connector.javax.Dispatcher.serve(router, settings, factory, destination);
            } else {
                throw new Failure("`connection-factory-name` `" + settings.factoryName + "` is a "
                        + factory.getClass().getName() + ", not a JMS connection factory; check the name, and that"
                        + " the provider's jars are on `classpath`");
            }
        } catch (Failure | InterruptedException failure) {
            router.fail(Failure.describe(failure));
        }
        // A provider's threads would keep the process alive.
        Runtime.getRuntime().halt(0);
    }

    private static Context directory(Settings settings) throws Failure {
        Hashtable<Object, Object> environment = new Hashtable<>();
        for (Map.Entry<?, ?> entry : settings.jndi.entrySet()) {
            environment.put(entry.getKey(), entry.getValue());
        }
        try {
            return new InitialContext(environment);
        } catch (NamingException error) {
            throw explain(error, "cannot open the JNDI directory");
        }
    }

    private static Object lookup(Context directory, String key, String name) throws Failure {
        String subject = "`" + key + "` `" + name + "`";
        try {
            Object found = directory.lookup(name);
            if (found == null) {
                throw new NameNotFoundException();
            }
            return found;
        } catch (NameNotFoundException error) {
            throw new Failure(subject + " is not bound in the JNDI directory");
        } catch (NamingException error) {
            throw explain(error, "cannot look up " + subject + " in the JNDI directory");
        }
    }

    private static Failure explain(NamingException error, String attempt) {
        if (error instanceof NoInitialContextException && error.getCause() == null) {
            return new Failure("no JNDI factory is named; set `jndi-factory`, or put a jndi.properties on `classpath`");
        }
        return new Failure(attempt, error);
    }

    private static boolean is(Object object, String type) {
        try {
            return Class.forName(type).isInstance(object);
        } catch (ClassNotFoundException otherLine) {
            return false;
        }
    }
}
