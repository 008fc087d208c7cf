package apus.jndi;

import java.net.URI;
import java.net.URISyntaxException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.NamingException;

/** One router or a failover list, checked. No error repeats the URL, which may hold a password. */
final class ProviderUrl {
    static final Pattern FAILOVER = Pattern.compile("failover:\\(([^()]*)\\)(?:\\?(\\S*))?", Pattern.CASE_INSENSITIVE);

    private static final int DEFAULT_PORT = 5672;
    private static final int DEFAULT_TLS_PORT = 5671;
    private static final String ADVICE =
            "; write it like amqp://127.0.0.1:5672 or failover:(amqp://127.0.0.1:5672)";

    final List<Router> routers;
    final boolean failsOver;
    /** What follows the parentheses of a failover list, or null. */
    final String listOptions;

    /** A router to ask. */
    static final class Router {
        final String host;
        final int port;
        final String options;
        /** Null for a plain connection. */
        final Tls tls;

        private Router(URI url, Tls tls) {
            int defaultPort = tls == null ? DEFAULT_PORT : DEFAULT_TLS_PORT;
            host = url.getHost();
            port = url.getPort() < 0 ? defaultPort : url.getPort();
            options = url.getRawQuery();
            this.tls = tls;
        }

        /** Its URL without options. */
        String server() {
            return (tls == null ? "amqp://" : "amqps://") + host + ":" + port;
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
        listOptions = failsOver ? list.group(2) : null;
        List<Router> listed = new ArrayList<>();
        for (String entry : failsOver ? list.group(1).split(",", -1) : new String[] {text}) {
            listed.add(router(entry.strip()));
        }
        routers = List.copyOf(listed);
        if (routers.stream().anyMatch(router -> (router.tls != null) != usesTls())) {
            throw new ConfigurationException(Context.PROVIDER_URL
                    + " mixes amqp:// and amqps://, so that an outage could switch TLS off; use one of them");
        }
    }

    boolean usesTls() {
        return routers.get(0).tls != null;
    }

    private Router router(String text) throws NamingException {
        URI url;
        try {
            url = new URI(text);
        } catch (URISyntaxException error) {
            throw wrong("is no URL (" + error.getReason() + ")");
        }
        String scheme = String.valueOf(url.getScheme()).toLowerCase(Locale.ROOT);
        if (url.getRawUserInfo() != null) {
            throw new ConfigurationException(Context.PROVIDER_URL + " may not hold credentials; set "
                    + Context.SECURITY_PRINCIPAL + " and " + Context.SECURITY_CREDENTIALS);
        }
        if (!scheme.matches("amqps?") || url.getHost() == null || url.getPort() > 0xFFFF
                || url.getPath().length() > 1) {
            throw wrong("must be amqp:// or amqps://, a host and a port, or a failover list of such");
        }
        return new Router(url, scheme.equals("amqps") ? new Tls(url, listOptions) : null);
    }

    private static NamingException wrong(String problem) {
        return new ConfigurationException(Context.PROVIDER_URL + " " + problem + ADVICE);
    }
}
