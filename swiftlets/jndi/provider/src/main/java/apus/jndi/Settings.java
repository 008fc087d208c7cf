package apus.jndi;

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

/** A JNDI environment, checked. Immutable. */
final class Settings {
    /** Longer than a router's own default, so that its more precise answer comes first. */
    private static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(10);
    private static final Pattern DURATION = Pattern.compile("0*([1-9][0-9]{0,6}) *(ms|s|m)");
    private static final Map<String, ChronoUnit> UNITS =
            Map.of("ms", ChronoUnit.MILLIS, "s", ChronoUnit.SECONDS, "m", ChronoUnit.MINUTES);

    final ProviderUrl url;
    /** Null for an anonymous login. */
    final String user;
    final String password;
    final Duration timeout;

    private final Hashtable<Object, Object> environment;

    private Settings(Hashtable<Object, Object> environment) throws NamingException {
        this.environment = environment;
        refuseUnknownKeys();
        url = new ProviderUrl(text(Context.PROVIDER_URL));
        String protocol = text(Context.SECURITY_PROTOCOL);
        if (protocol != null && !(protocol.matches("(?i)ssl|tls") && url.usesTls())) {
            throw new ConfigurationException(Context.SECURITY_PROTOCOL + " is `" + protocol
                    + "`; it can only be `ssl` or `tls`, and only with an amqps:// URL in " + Context.PROVIDER_URL);
        }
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
