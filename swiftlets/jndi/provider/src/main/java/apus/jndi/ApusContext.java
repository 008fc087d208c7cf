package apus.jndi;

import java.util.Collections;
import java.util.Hashtable;
import javax.naming.CompositeName;
import javax.naming.InvalidNameException;
import javax.naming.Name;
import javax.naming.NameParser;
import javax.naming.NamingException;

/** The names that one router can resolve. It holds only settings, so any thread may use it. */
final class ApusContext extends LookupOnlyContext {
    /** Well above any name that a router holds; it keeps a request within one write. */
    private static final int MAX_NAME_CHARACTERS = 1024;
    private static final NameParser PARSER = CompositeName::new;

    private volatile Settings settings;

    ApusContext(Settings settings) {
        this.settings = settings;
    }

    @Override
    public Object lookup(String name) throws NamingException {
        Settings current = settings;
        if (name.isEmpty()) {
            return new ApusContext(current);
        }
        if (name.length() > MAX_NAME_CHARACTERS) {
            throw new InvalidNameException(
                    "a name of " + name.length() + " characters is longer than the limit of " + MAX_NAME_CHARACTERS);
        }
        return Replies.toObject(current, name, Lookup.ask(current, name));
    }

    @Override
    public Object lookup(Name name) throws NamingException {
        return lookup(String.join("/", Collections.list(name.getAll())));
    }

    @Override
    public Object lookupLink(String name) throws NamingException {
        return lookup(name);
    }

    @Override
    public Object lookupLink(Name name) throws NamingException {
        return lookup(name);
    }

    @Override
    public NameParser getNameParser(String name) {
        return PARSER;
    }

    @Override
    public NameParser getNameParser(Name name) {
        return PARSER;
    }

    @Override
    public String composeName(String name, String prefix) throws NamingException {
        return composeName(PARSER.parse(name), PARSER.parse(prefix)).toString();
    }

    @Override
    public Name composeName(Name name, Name prefix) throws NamingException {
        return ((Name) prefix.clone()).addAll(name);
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
        return "";
    }

    /** Each lookup has closed its own connection already. */
    @Override
    public void close() {}
}
