package apus.jndi;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import javax.naming.Binding;
import javax.naming.Context;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;
import org.apache.qpid.proton.message.Message;

/** Reads the network's flat names as a tree, during one operation. */
final class Directory {
    private final Exchange exchange;
    private final Settings settings;

    Directory(Exchange exchange, Settings settings) {
        this.exchange = exchange;
        this.settings = settings;
    }

    Object lookup(String name) throws NamingException {
        Map<String, Object> reply = resolve(name);
        String type = String.valueOf(reply.get("type"));
        String address = Replies.address(name, reply);
        if (!type.equals("connection-factory")) {
            return Replies.destination(name, type, address);
        }
        FactoryUrl url = new FactoryUrl(settings.url, exchange.router, name, address);
        return Replies.factory(name, address, url.build(url.dependsOnHome() ? home() : null));
    }

    private Map<String, Object> resolve(String name) throws NamingException {
        return Replies.check(Replies.properties(exchange.ask(Map.of("operation", "lookup", "name", name))));
    }

    /** The URL that the asked router advertises for itself. */
    private String home() throws NamingException {
        String name = "ConnectionFactory@" + exchange.routerName();
        return Replies.address(name, resolve(name));
    }

    boolean hasNamesBelow(String path) throws NamingException {
        String prefix = path + "/";
        return claims().stream().anyMatch(claim -> claim.name.startsWith(prefix) && !claim.name.equals(prefix));
    }

    /** What a lookup would give for each name directly below the path, in the order of the names. */
    List<Binding> children(String path) throws NamingException {
        String prefix = path.isEmpty() ? "" : path + "/";
        SortedMap<String, List<Claim>> leaves = new TreeMap<>();
        SortedMap<String, Binding> children = new TreeMap<>();
        for (Claim claim : claims()) {
            if (claim.name.startsWith(prefix) && !claim.name.equals(prefix)) {
                String rest = claim.name.substring(prefix.length());
                // A slash at either end would leave an empty name, so it stays part of this one.
                int slash = rest.indexOf('/', 1);
                if (slash < 0 || slash == rest.length() - 1) {
                    leaves.computeIfAbsent(rest, name -> new ArrayList<>()).add(claim);
                } else {
                    children.computeIfAbsent(rest.substring(0, slash), name ->
                            new Binding(name, Context.class.getName(), new ApusContext(settings, prefix + name)));
                }
            }
        }
        for (Map.Entry<String, List<Claim>> leaf : leaves.entrySet()) {
            Object object = find(prefix + leaf.getKey(), leaf.getValue());
            if (object != null) {
                children.put(leaf.getKey(), new Binding(leaf.getKey(), object));
            }
        }
        children.forEach((name, binding) -> binding.setNameInNamespace(prefix + name));
        return new ArrayList<>(children.values());
    }

    /** Null for an alias that leads nowhere, a name that has just gone, and a factory that TLS rules out. */
    private Object find(String name, List<Claim> rivals) throws NamingException {
        Claim winner = Claim.certainWinner(rivals, exchange.routerName());
        try {
            return winner == null ? lookup(name) : Replies.destination(name, winner.type, winner.address);
        } catch (NameNotFoundException | FactoryUrl.TlsConfigurationException unusable) {
            return null;
        }
    }

    private List<Claim> claims() throws NamingException {
        Message reply = exchange.ask(Map.of("operation", "list"));
        Replies.check(Replies.properties(reply));
        return Claim.allIn(reply.getBody());
    }
}
