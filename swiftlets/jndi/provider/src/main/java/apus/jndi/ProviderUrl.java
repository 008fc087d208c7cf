package apus.jndi;

import java.net.URI;
import java.net.URISyntaxException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.NamingException;
import javax.naming.OperationNotSupportedException;

/** One router or a failover list, checked. No error repeats the URL, which may hold a password. */
final class ProviderUrl {
    private static final int DEFAULT_PORT = 5672;
    private static final Pattern FAILOVER =
            Pattern.compile("failover:\\(([^()]*)\\)(?:\\?(\\S*))?", Pattern.CASE_INSENSITIVE);
    private static final String ADVICE =
            "; write it like amqp://127.0.0.1:5672 or failover:(amqp://127.0.0.1:5672)";

    final List<Router> routers;
    final boolean failsOver;
    /** What every connection factory inherits, or null. */
    private final String options;

    /** A router to ask. */
    static final class Router {
        final String host;
        final int port;
        private final String options;

        private Router(URI url) {
            host = url.getHost();
            port = url.getPort() < 0 ? DEFAULT_PORT : url.getPort();
            options = url.getRawQuery();
        }

        private String url() {
            return withOptions("amqp://" + host + ":" + port, options);
        }

        /** As messages name it. */
        @Override
        public String toString() {
            return "the router at " + host + ":" + port;
        }
    }

    ProviderUrl(String text) throws NamingException {
        if (text == null) {
            throw wrong("is not set");
        }
        Matcher list = FAILOVER.matcher(text);
        failsOver = list.matches();
        List<Router> listed = new ArrayList<>();
        for (String entry : failsOver ? list.group(1).split(",", -1) : new String[] {text}) {
            listed.add(router(entry.strip()));
        }
        routers = List.copyOf(listed);
        options = failsOver ? list.group(2) : routers.get(0).options;
    }

    private static Router router(String text) throws NamingException {
        URI url;
        try {
            url = new URI(text);
        } catch (URISyntaxException error) {
            throw wrong("is no URL (" + error.getReason() + ")");
        }
        String scheme = String.valueOf(url.getScheme()).toLowerCase(Locale.ROOT);
        if (scheme.equals("amqps")) {
            throw new OperationNotSupportedException("TLS is not supported; use an amqp:// URL");
        }
        if (url.getRawUserInfo() != null) {
            throw new ConfigurationException(Context.PROVIDER_URL + " may not hold credentials; set "
                    + Context.SECURITY_PRINCIPAL + " and " + Context.SECURITY_CREDENTIALS);
        }
        if (!scheme.equals("amqp") || url.getHost() == null || url.getPort() > 0xFFFF
                || url.getPath().length() > 1) {
            throw wrong("must be amqp://, a host and a port, or a failover list of such");
        }
        return new Router(url);
    }

    private static NamingException wrong(String problem) {
        return new ConfigurationException(Context.PROVIDER_URL + " " + problem + ADVICE);
    }

    /**
     * The URL for a factory that a router advertises. Under failover, one that is {@code pinned} to its
     * router reconnects to that alone, and any other to the whole list.
     */
    String forFactory(String advertised, boolean pinned) {
        Matcher advertisedList = FAILOVER.matcher(advertised);
        boolean isList = advertisedList.matches();
        if (!failsOver || (pinned && isList)) {
            return withOptions(advertised, options);
        }
        String[] parts = advertised.split("\\?", 2);
        String query = isList ? advertisedList.group(2) : parts.length > 1 ? parts[1] : null;
        // Qpid JMS takes `jms.` options, such as the client id, only outside the parentheses.
        String members = pinned
                ? withOptions(parts[0], select(query, false))
                : routers.stream().map(Router::url).collect(Collectors.joining(","));
        return withOptions(withOptions("failover:(" + members + ")", select(query, true)), options);
    }

    private static String select(String query, boolean jms) {
        return Stream.ofNullable(query)
                .flatMap(all -> Arrays.stream(all.split("&")))
                .filter(option -> option.startsWith("jms.") == jms)
                .collect(Collectors.joining("&"));
    }

    private static String withOptions(String url, String options) {
        if (options == null || options.isEmpty()) {
            return url;
        }
        return url + (url.lastIndexOf('?') > url.lastIndexOf(')') ? "&" : "?") + options;
    }
}
