package apus.jndi;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import javax.naming.ConfigurationException;
import javax.naming.NamingException;

/**
 * Joins the URL that a router gives for a connection factory with the provider URL. The application's
 * options come last, and so win. A factory that was found over TLS never connects without it.
 */
final class FactoryUrl {
    private final ProviderUrl provider;
    private final ProviderUrl.Router asked;
    private final String name;
    private final boolean isList;
    private final List<String> members;
    /** Those that Qpid JMS takes only outside a list's parentheses, such as the client id. */
    private final String outerOptions;

    /** The factory leads to a router for which only a URL without TLS is known. */
    static final class TlsConfigurationException extends ConfigurationException {
        private static final long serialVersionUID = 1;

        private TlsConfigurationException(String name, String server) {
            super("`" + name + "` was looked up over TLS, but leads to " + server + " without it; give an amqps:// "
                    + "URL in that router's amqp.advertise, or in the factory's url and failover");
        }
    }

    FactoryUrl(ProviderUrl provider, ProviderUrl.Router asked, String name, String advertised) {
        this.provider = provider;
        this.asked = asked;
        this.name = name;
        Matcher list = ProviderUrl.FAILOVER.matcher(advertised);
        isList = list.matches();
        String options = Options.of(advertised);
        members = isList
                ? List.of(list.group(1).split(","))
                : List.of(Options.append(server(advertised), Options.without("jms.", options)));
        outerOptions = isList ? list.group(2) : Options.with("jms.", options);
    }

    boolean dependsOnHome() {
        return provider.failsOver || asked.tls != null;
    }

    /** {@code home} is what the asked router advertises for itself; null unless the result depends on it. */
    String build(String home) throws NamingException {
        List<String> servers = new ArrayList<>();
        if (provider.failsOver && !isList && !name.contains("@") && isHome(members.get(0), home)) {
            for (ProviderUrl.Router router : provider.routers) {
                servers.add(Options.append(router.server(), Options.of(members.get(0)), router.options));
            }
        } else {
            String inherited = provider.failsOver
                    ? Options.with("transport.", asked.options)
                    : Options.without("jms.", asked.options);
            for (String member : members) {
                servers.add(Options.append(protect(member, home), Options.of(member), inherited));
            }
        }
        String url = provider.failsOver || isList ? "failover:(" + String.join(",", servers) + ")" : servers.get(0);
        return Options.append(
                url, outerOptions, provider.failsOver ? provider.listOptions : Options.with("jms.", asked.options));
    }

    /** A router behind a TLS proxy may know only its plain address. The application knows the way in. */
    private String protect(String member, String home) throws NamingException {
        String server = server(member);
        if (asked.tls == null || server.startsWith("amqps://") || server.startsWith("amqpwss://")) {
            return server;
        }
        if (isHome(member, home)) {
            return asked.server();
        }
        throw new TlsConfigurationException(name, server);
    }

    private static boolean isHome(String member, String home) {
        // Where the standard factory is configured with a list, the router itself comes first.
        Matcher list = ProviderUrl.FAILOVER.matcher(home);
        return server(member).equals(server(list.matches() ? list.group(1).split(",")[0] : home));
    }

    private static String server(String url) {
        return url.split("\\?", 2)[0];
    }
}
