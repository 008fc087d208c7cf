package apus.jndi;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertThrowsExactly;

import java.util.List;
import java.util.Map;
import javax.naming.ConfigurationException;
import javax.naming.InvalidNameException;
import javax.naming.LimitExceededException;
import javax.naming.NameAlreadyBoundException;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;
import javax.naming.NoPermissionException;
import javax.naming.ServiceUnavailableException;
import org.apache.qpid.proton.amqp.messaging.AmqpValue;
import org.junit.jupiter.api.Test;

class RepliesTest {
    @Test
    void eachStatusHasItsException() {
        Map.of(400, InvalidNameException.class, 403, NoPermissionException.class, 404, NameNotFoundException.class,
                409, NameAlreadyBoundException.class, 504, ServiceUnavailableException.class,
                507, LimitExceededException.class, 500, NamingException.class).forEach((status, type) -> {
            Map<String, Object> reply = Map.of("status", status, "detail", "why");
            assertEquals("why", assertThrowsExactly(type, () -> Replies.check(reply)).getMessage());
        });
    }

    @Test
    void aMisspeltOptionIsAConfigurationError() {
        assertThrows(ConfigurationException.class, () -> Replies.factory("x", "amqp://a", "amqp://a?jms.prefech=3"));
    }

    @Test
    void aReplyThatIsNotUnderstoodNeverBecomesAnObject() {
        assertThrowsExactly(NamingException.class, () -> Replies.check(Map.of()));
        assertThrowsExactly(NamingException.class, () -> Replies.address("x", Map.of("status", 200)));
        assertThrowsExactly(NamingException.class, () -> Replies.destination("x", "stream", "x"));
        assertThrowsExactly(NamingException.class, () -> Claim.allIn(null));
        assertThrowsExactly(NamingException.class, () -> Claim.allIn(new AmqpValue(List.of(List.of("x")))));
    }
}
