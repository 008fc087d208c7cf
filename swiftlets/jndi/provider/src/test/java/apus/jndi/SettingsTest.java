package apus.jndi;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import javax.naming.AuthenticationNotSupportedException;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.NamingException;
import org.junit.jupiter.api.Test;

class SettingsTest {
    private static Settings with(String key, Object value) throws NamingException {
        Hashtable<String, Object> environment =
                new Hashtable<>(Map.of(Context.PROVIDER_URL, "amqp://hq", Context.SECURITY_PRINCIPAL, "till"));
        environment.put(key, value);
        return Settings.from(environment);
    }

    @Test
    void caseAndBlanksInAUrlDoNotMatter() throws NamingException {
        Settings settings = with(Context.PROVIDER_URL, " AMQP://shop:5673/ \t");
        assertEquals("shop", settings.url.routers.get(0).host);
        assertEquals(5673, settings.url.routers.get(0).port);
        assertEquals(5672, with(Context.PROVIDER_URL, "amqp://[::1]").url.routers.get(0).port);
    }

    @Test
    void aWrongUrlIsRefusedWithoutRepeatingItsPassword() {
        for (String url : List.of("", "hq:5672", "http://hq", "amqp://", "amqp://hq:99999", "amqp://hq/orders",
                "amqp://a,b", "amqp://till:secret@hq", "amqp://till:secret @hq", "failover:()",
                "failover:(amqp://hq,)", "failover:(amqp://hq", "failover:(amqp://till:secret@hq)")) {
            String message =
                    assertThrows(ConfigurationException.class, () -> with(Context.PROVIDER_URL, url), url).getMessage();
            assertTrue(message.contains(Context.PROVIDER_URL), message);
            assertFalse(message.contains("secret"), message);
        }
    }

    @Test
    void protectionThatIsAskedForIsNeverSilentlyLeftOut() {
        assertThrows(ConfigurationException.class, () -> with(Context.SECURITY_PROTOCOL, "ssl"));
        assertThrows(ConfigurationException.class, () -> with(Context.PROVIDER_URL, "failover:(amqps://a,amqp://b)"));
        assertThrows(AuthenticationNotSupportedException.class, () -> with(Context.SECURITY_AUTHENTICATION, "strong"));
    }

    @Test
    void tlsHasItsOwnDefaultPort() throws NamingException {
        assertEquals("amqps://hq:5671", with(Context.PROVIDER_URL, "AMQPS://hq").url.routers.get(0).server());
    }

    @Test
    void aWrongTlsOptionIsNamedWithoutThePassword() {
        Map<String, String> wrong = Map.of("trustStoreLocation=/no/such.p12", "/no/such.p12", "trustSt=x", "trustSt");
        wrong.forEach((option, named) -> {
            for (String form : List.of("amqps://hq?transport.%s&transport.trustStorePassword=secret",
                    "failover:(amqps://hq?transport.trustStorePassword=secret)?failover.nested.transport.%s")) {
                String url = String.format(form, option);
                String message =
                        assertThrows(ConfigurationException.class, () -> with(Context.PROVIDER_URL, url)).getMessage();
                assertTrue(message.contains(named), message);
                assertFalse(message.contains("secret"), message);
            }
        });
    }

    @Test
    void aTimeOutNeedsAUnit() throws NamingException {
        assertEquals(Duration.ofMillis(250), with(ApusContextFactory.TIMEOUT, "250ms").timeout);
        assertEquals(Duration.ofMinutes(2), with(ApusContextFactory.TIMEOUT, "2 m ").timeout);
        for (String text : List.of("10", "0s", "-1s", "soon", "99999999999999999999s")) {
            assertThrows(ConfigurationException.class, () -> with(ApusContextFactory.TIMEOUT, text), text);
        }
    }

    @Test
    void aMisspeltSettingIsRefused() {
        NamingException error = assertThrows(ConfigurationException.class, () -> with("apus.jndi.time-out", "1s"));
        assertTrue(error.getMessage().contains("apus.jndi.time-out"), error.getMessage());
    }

    @Test
    void aPasswordIsTakenExactlyInAnyOfTheUsualForms() throws NamingException {
        String password = " pässword ";
        for (Object form : List.of(password, password.toCharArray(), password.getBytes(StandardCharsets.UTF_8))) {
            assertEquals(password, with(Context.SECURITY_CREDENTIALS, form).password);
        }
        assertNull(with(Context.SECURITY_AUTHENTICATION, "none").user);
    }
}
