package apus.jndi;

import java.net.URI;
import java.net.URISyntaxException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Hashtable;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.naming.AuthenticationNotSupportedException;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.NamingException;
import javax.naming.OperationNotSupportedException;

/** A JNDI environment, checked. Immutable. No error repeats the URL, which may hold a password. */
final class Settings {
    private static final int DEFAULT_PORT = 5672;
    /** Longer than a router's own default, so that its more precise answer comes first. */
    private static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(10);
    private static final Pattern DURATION = Pattern.compile("0*([1-9][0-9]{0,6}) *(ms|s|m)");
    private static final Map<String, ChronoUnit> UNITS =
            Map.of("ms", ChronoUnit.MILLIS, "s", ChronoUnit.SECONDS, "m", ChronoUnit.MINUTES);
    private static final String URL_ADVICE = "; write it like amqp://127.0.0.1:5672";

    final String host;
    final int port;
    /** The URL's query, which every connection factory inherits, or null. */
    final String factoryOptions;
    /** Null for an anonymous login. */
    final String user;
    final String password;
    final Duration timeout;

    private final Hashtable<Object, Object> environment;

    private Settings(Hashtable<Object, Object> environment) throws NamingException {
        this.environment = environment;
        refuseUnknownKeys();
        URI url = url();
        host = url.getHost();
        port = url.getPort() < 0 ? DEFAULT_PORT : url.getPort();
        factoryOptions = url.getRawQuery();
        user = user();
        password = password();
        timeout = timeout();
    }

    static Settings from(Hashtable<?, ?> environment) throws NamingException {
        return new Settings(new Hashtable<>(environment));
    }

    Hashtable<Object, Object> copyOfEnvironment() {
        return new Hashtable<>(environment);
    }

    /** The router, as messages name it. */
    String router() {
        return "the router at " + host + ":" + port;
    }

    /** Properties files keep blanks at the end of a line, where nobody sees them. */
    private String text(String key) {
        String value = String.valueOf(environment.getOrDefault(key, "")).strip();
        return value.isEmpty() ? null : value;
    }

    private void refuseUnknownKeys() throws NamingException {
        for (Object key : environment.keySet()) {
            if (key.toString().startsWith("apus.jndi.") && !key.equals(ApusContextFactory.TIMEOUT)) {
                throw new ConfigurationException(
                        "unknown setting " + key + "; did you mean " + ApusContextFactory.TIMEOUT + "?");
            }
        }
    }

    private URI url() throws NamingException {
        String text = text(Context.PROVIDER_URL);
        if (text == null) {
            throw new ConfigurationException(Context.PROVIDER_URL + " is not set" + URL_ADVICE);
        }
        URI url;
        try {
            url = new URI(text);
        } catch (URISyntaxException error) {
            throw new ConfigurationException(
                    Context.PROVIDER_URL + " is no URL (" + error.getReason() + ")" + URL_ADVICE);
        }
        String scheme = String.valueOf(url.getScheme()).toLowerCase(Locale.ROOT);
        if (scheme.equals("amqps") || text(Context.SECURITY_PROTOCOL) != null) {
            throw new OperationNotSupportedException("TLS is not supported; use an amqp:// URL and leave "
                    + Context.SECURITY_PROTOCOL + " unset");
        }
        if (scheme.equals("failover")) {
            throw new OperationNotSupportedException("a failover list is not supported" + URL_ADVICE);
        }
        if (url.getRawUserInfo() != null) {
            throw new ConfigurationException(Context.PROVIDER_URL + " may not hold credentials; set "
                    + Context.SECURITY_PRINCIPAL + " and " + Context.SECURITY_CREDENTIALS);
        }
        if (!scheme.equals("amqp") || url.getHost() == null || url.getPort() > 0xFFFF
                || url.getPath().length() > 1) {
            throw new ConfigurationException(
                    Context.PROVIDER_URL + " must be amqp://, a host and a port" + URL_ADVICE);
        }
        return url;
    }

    private String user() throws NamingException {
        String authentication = text(Context.SECURITY_AUTHENTICATION);
        if ("none".equalsIgnoreCase(authentication)) {
            return null;
        }
        if (authentication != null && !authentication.equalsIgnoreCase("simple")) {
            throw new AuthenticationNotSupportedException(
                    Context.SECURITY_AUTHENTICATION + " is `" + authentication + "`; use `simple` or `none`");
        }
        return text(Context.SECURITY_PRINCIPAL);
    }

    private String password() {
        Object value = environment.getOrDefault(Context.SECURITY_CREDENTIALS, "");
        if (value instanceof byte[]) {
            return new String((byte[]) value, StandardCharsets.UTF_8);
        }
        return value instanceof char[] ? new String((char[]) value) : value.toString();
    }

    private Duration timeout() throws NamingException {
        String text = text(ApusContextFactory.TIMEOUT);
        if (text == null) {
            return DEFAULT_TIMEOUT;
        }
        Matcher parts = DURATION.matcher(text.toLowerCase(Locale.ROOT));
        if (!parts.matches()) {
            throw new ConfigurationException(ApusContextFactory.TIMEOUT + " is `" + text
                    + "`; give a positive number and a unit, such as 500ms, 10s or 2m");
        }
        return Duration.of(Long.parseLong(parts.group(1)), UNITS.get(parts.group(2)));
    }
}
