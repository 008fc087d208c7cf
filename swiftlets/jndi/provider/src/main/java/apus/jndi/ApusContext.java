package apus.jndi;

import java.util.ArrayList;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import javax.naming.Binding;
import javax.naming.InvalidNameException;
import javax.naming.NameClassPair;
import javax.naming.NameNotFoundException;
import javax.naming.NamingEnumeration;
import javax.naming.NamingException;
import javax.naming.NotContextException;
import javax.naming.OperationNotSupportedException;
import org.apache.qpid.jms.JmsDestination;

/** The names below one path. It holds only that and the settings, so any thread may use it. */
final class ApusContext extends BaseContext {
    /** Well above any name that a router holds; it keeps a request within one write. */
    private static final int MAX_NAME_CHARACTERS = 1024;
    private static final Pattern COMPONENT_ENVIRONMENT = Pattern.compile("^java:/?comp/env(/|\\z)");

    /** Empty at the root. */
    private final String path;
    private volatile Settings settings;

    ApusContext(Settings settings, String path) {
        this.settings = settings;
        this.path = path;
    }

    @Override
    public Object lookup(String name) throws NamingException {
        Settings current = settings;
        String fullName = fullName(name);
        if (fullName.equals(path)) {
            return new ApusContext(current, path);
        }
        return Failover.read(current, exchange -> {
            Directory directory = new Directory(exchange, current);
            try {
                return directory.lookup(fullName);
            } catch (NameNotFoundException unknown) {
                // Routers know whole names only. An `@` comes last in those, so it is never in a path.
                if (fullName.contains("@") || !directory.hasNamesBelow(asPath(fullName))) {
                    throw unknown;
                }
                return new ApusContext(current, asPath(fullName));
            }
        });
    }

    @Override
    public NamingEnumeration<NameClassPair> list(String name) throws NamingException {
        List<NameClassPair> pairs = new ArrayList<>();
        for (Binding child : children(name)) {
            NameClassPair pair = new NameClassPair(child.getName(), child.getClassName());
            pair.setNameInNamespace(child.getNameInNamespace());
            pairs.add(pair);
        }
        return new Results<>(pairs);
    }

    @Override
    public NamingEnumeration<Binding> listBindings(String name) throws NamingException {
        return new Results<>(children(name));
    }

    private List<Binding> children(String name) throws NamingException {
        Settings current = settings;
        String parent = asPath(fullName(name));
        return Failover.read(current, exchange -> {
            Directory directory = new Directory(exchange, current);
            List<Binding> children = directory.children(parent);
            if (children.isEmpty() && !parent.isEmpty()) {
                directory.lookup(parent);
                throw new NotContextException("`" + parent + "` has no names below it; look it up instead");
            }
            return children;
        });
    }

    @Override
    public void bind(String name, Object object) throws NamingException {
        bind("bind", name, object);
    }

    @Override
    public void rebind(String name, Object object) throws NamingException {
        bind("rebind", name, object);
    }

    private void bind(String operation, String name, Object object) throws NamingException {
        if (!(object instanceof JmsDestination) || !Replies.isTemporary(((JmsDestination) object).getAddress())) {
            throw new OperationNotSupportedException("cannot " + operation + " `" + name
                    + "`: only a temporary queue or topic of an Apus router can be bound; "
                    + "define other names in the router's configuration");
        }
        JmsDestination destination = (JmsDestination) object;
        change(Map.of("operation", operation, "name", bindableName(name),
                "type", destination.isTopic() ? "topic" : "queue", "address", destination.getAddress()));
    }

    @Override
    public void unbind(String name) throws NamingException {
        change(Map.of("operation", "unbind", "name", bindableName(name)));
    }

    private void change(Map<String, Object> request) throws NamingException {
        Failover.change(settings, exchange -> Replies.check(Replies.properties(exchange.ask(request))));
    }

    private String bindableName(String name) throws NamingException {
        String fullName = fullName(name);
        if (fullName.equals(path)) {
            throw new InvalidNameException("`" + name + "` is the context itself; give a name below it");
        }
        return fullName;
    }

    private String fullName(String name) throws NamingException {
        String fullName =
                path.isEmpty() ? COMPONENT_ENVIRONMENT.matcher(name).replaceFirst("") : composeName(name, path);
        if (fullName.length() > MAX_NAME_CHARACTERS) {
            throw new InvalidNameException("a name of " + fullName.length()
                    + " characters is longer than the limit of " + MAX_NAME_CHARACTERS);
        }
        return fullName;
    }

    private static String asPath(String name) {
        return name.length() > 1 && name.endsWith("/") ? name.substring(0, name.length() - 1) : name;
    }

    @Override
    public synchronized Object addToEnvironment(String key, Object value) throws NamingException {
        Hashtable<Object, Object> environment = settings.copyOfEnvironment();
        Object previous = environment.put(key, value);
        settings = Settings.from(environment);
        return previous;
    }

    @Override
    public synchronized Object removeFromEnvironment(String key) throws NamingException {
        Hashtable<Object, Object> environment = settings.copyOfEnvironment();
        Object previous = environment.remove(key);
        settings = Settings.from(environment);
        return previous;
    }

    @Override
    public Hashtable<?, ?> getEnvironment() {
        return settings.copyOfEnvironment();
    }

    @Override
    public String getNameInNamespace() {
        return path;
    }
}
