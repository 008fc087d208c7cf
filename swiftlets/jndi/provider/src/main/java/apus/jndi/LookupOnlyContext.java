package apus.jndi;

import javax.naming.Binding;
import javax.naming.Context;
import javax.naming.Name;
import javax.naming.NameClassPair;
import javax.naming.NamingEnumeration;
import javax.naming.NamingException;
import javax.naming.OperationNotSupportedException;

/** Refuses the operations of a context that the lookup protocol does not have. */
abstract class LookupOnlyContext implements Context {
    @Override
    public void bind(Name name, Object object) throws NamingException {
        throw unsupported("bind");
    }

    @Override
    public void bind(String name, Object object) throws NamingException {
        throw unsupported("bind");
    }

    @Override
    public void rebind(Name name, Object object) throws NamingException {
        throw unsupported("rebind");
    }

    @Override
    public void rebind(String name, Object object) throws NamingException {
        throw unsupported("rebind");
    }

    @Override
    public void unbind(Name name) throws NamingException {
        throw unsupported("unbind");
    }

    @Override
    public void unbind(String name) throws NamingException {
        throw unsupported("unbind");
    }

    @Override
    public void rename(Name name, Name newName) throws NamingException {
        throw unsupported("rename");
    }

    @Override
    public void rename(String name, String newName) throws NamingException {
        throw unsupported("rename");
    }

    @Override
    public NamingEnumeration<NameClassPair> list(Name name) throws NamingException {
        throw unsupported("list");
    }

    @Override
    public NamingEnumeration<NameClassPair> list(String name) throws NamingException {
        throw unsupported("list");
    }

    @Override
    public NamingEnumeration<Binding> listBindings(Name name) throws NamingException {
        throw unsupported("listBindings");
    }

    @Override
    public NamingEnumeration<Binding> listBindings(String name) throws NamingException {
        throw unsupported("listBindings");
    }

    @Override
    public Context createSubcontext(Name name) throws NamingException {
        throw unsupported("createSubcontext");
    }

    @Override
    public Context createSubcontext(String name) throws NamingException {
        throw unsupported("createSubcontext");
    }

    @Override
    public void destroySubcontext(Name name) throws NamingException {
        throw unsupported("destroySubcontext");
    }

    @Override
    public void destroySubcontext(String name) throws NamingException {
        throw unsupported("destroySubcontext");
    }

    private static NamingException unsupported(String operation) {
        return new OperationNotSupportedException(
                operation + " is not supported; names are defined in the router's configuration, and looked up here");
    }
}
