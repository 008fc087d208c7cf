package apus.jndi;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Hashtable;
import java.util.List;
import java.util.stream.Collectors;
import javax.naming.CommunicationException;
import javax.naming.CompositeName;
import javax.naming.InterruptedNamingException;
import javax.naming.InvalidNameException;
import javax.naming.Name;
import javax.naming.NameParser;
import javax.naming.NamingException;

/** The names that a router can resolve. It holds only settings, so any thread may use it. */
final class ApusContext extends LookupOnlyContext {
    /** Well above any name that a router holds; it keeps a request within one write. */
    private static final int MAX_NAME_CHARACTERS = 1024;
    private static final long RETRY_PAUSE_MILLIS = 100;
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
        return current.url.failsOver
                ? askInTurn(current, name)
                : Lookup.ask(current, current.url.routers.get(0), name);
    }

    /** The first answer counts. Every router gets its turn, and further turns until the time-out has passed. */
    private static Object askInTurn(Settings settings, String name) throws NamingException {
        long deadlineNanos = System.nanoTime() + settings.timeout.toNanos();
        while (true) {
            List<NamingException> failures = new ArrayList<>();
            for (ProviderUrl.Router router : settings.url.routers) {
                try {
                    return Lookup.ask(settings, router, name);
                } catch (CommunicationException failure) {
                    failures.add(failure);
                }
            }
            if (System.nanoTime() - deadlineNanos >= 0) {
                NamingException error = new CommunicationException(
                        failures.stream().map(NamingException::getMessage).collect(Collectors.joining(". Also, ")));
                failures.forEach(error::addSuppressed);
                throw error;
            }
            try {
                Thread.sleep(RETRY_PAUSE_MILLIS);
            } catch (InterruptedException interruption) {
                Thread.currentThread().interrupt();
                throw new InterruptedNamingException("interrupted while waiting to look up `" + name + "`");
            }
        }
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
