package apus.jndi;

import java.util.Iterator;
import java.util.List;
import javax.naming.NamingEnumeration;

/** A listing that is complete before it is handed out, and so holds no connection. */
final class Results<T> implements NamingEnumeration<T> {
    private final Iterator<T> remaining;

    Results(List<T> results) {
        remaining = results.iterator();
    }

    @Override
    public boolean hasMore() {
        return remaining.hasNext();
    }

    @Override
    public boolean hasMoreElements() {
        return hasMore();
    }

    @Override
    public T next() {
        return remaining.next();
    }

    @Override
    public T nextElement() {
        return next();
    }

    @Override
    public void close() {}
}
