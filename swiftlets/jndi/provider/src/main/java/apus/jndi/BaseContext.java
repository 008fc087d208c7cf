package apus.jndi;

import java.util.Collections;
import javax.naming.Binding;
import javax.naming.CompositeName;
import javax.naming.Context;
import javax.naming.Name;
import javax.naming.NameClassPair;
import javax.naming.NameParser;
import javax.naming.NamingEnumeration;
import javax.naming.NamingException;
import javax.naming.OperationNotSupportedException;

/**
 * The operations of a context that need no router. A name given as a string is taken literally, so that
 * a queue with a quote or a backslash in its name is found as it is configured and listed.
 */
abstract class BaseContext implements Context {
    private static final NameParser PARSER = CompositeName::new;

    private static String text(Name name) {
        return String.join("/", Collections.list(name.getAll()));
    }

    @Override
    public Object lookup(Name name) throws NamingException {
        return lookup(text(name));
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
    public NamingEnumeration<NameClassPair> list(Name name) throws NamingException {
        return list(text(name));
    }

    @Override
    public NamingEnumeration<Binding> listBindings(Name name) throws NamingException {
        return listBindings(text(name));
    }

    @Override
    public void bind(Name name, Object object) throws NamingException {
        bind(text(name), object);
    }

    @Override
    public void rebind(Name name, Object object) throws NamingException {
        rebind(text(name), object);
    }

    @Override
    public void unbind(Name name) throws NamingException {
        unbind(text(name));
    }

    @Override
    public void rename(String from, String to) throws NamingException {
        throw new OperationNotSupportedException("renaming is not supported; bind the new name and unbind the old");
    }

    @Override
    public void rename(Name from, Name to) throws NamingException {
        rename(text(from), text(to));
    }

    @Override
    public Context createSubcontext(String name) throws NamingException {
        throw implicitSubcontexts();
    }

    @Override
    public Context createSubcontext(Name name) throws NamingException {
        throw implicitSubcontexts();
    }

    @Override
    public void destroySubcontext(String name) throws NamingException {
        throw implicitSubcontexts();
    }

    @Override
    public void destroySubcontext(Name name) throws NamingException {
        throw implicitSubcontexts();
    }

    private static NamingException implicitSubcontexts() {
        return new OperationNotSupportedException(
                "a subcontext exists while a name lies below it; bind or unbind a name with a slash");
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
    public String composeName(String name, String prefix) {
        return prefix.isEmpty() || name.isEmpty() ? prefix + name : prefix + "/" + name;
    }

    @Override
    public Name composeName(Name name, Name prefix) throws NamingException {
        return ((Name) prefix.clone()).addAll(name);
    }

    /** Each operation has closed its own connection already. */
    @Override
    public void close() {}
}
