package apus.jndi;

import java.io.IOException;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import javax.naming.AuthenticationException;
import javax.naming.AuthenticationNotSupportedException;
import javax.naming.CommunicationException;
import javax.naming.NamingException;
import javax.naming.NoPermissionException;
import javax.naming.ServiceUnavailableException;
import org.apache.qpid.proton.Proton;
import org.apache.qpid.proton.amqp.Symbol;
import org.apache.qpid.proton.amqp.messaging.Accepted;
import org.apache.qpid.proton.amqp.messaging.ApplicationProperties;
import org.apache.qpid.proton.amqp.messaging.DeleteOnClose;
import org.apache.qpid.proton.amqp.messaging.Rejected;
import org.apache.qpid.proton.amqp.messaging.Source;
import org.apache.qpid.proton.amqp.messaging.Target;
import org.apache.qpid.proton.amqp.messaging.TerminusExpiryPolicy;
import org.apache.qpid.proton.amqp.transport.AmqpError;
import org.apache.qpid.proton.amqp.transport.ErrorCondition;
import org.apache.qpid.proton.codec.WritableBuffer;
import org.apache.qpid.proton.engine.Connection;
import org.apache.qpid.proton.engine.Delivery;
import org.apache.qpid.proton.engine.Endpoint;
import org.apache.qpid.proton.engine.EndpointState;
import org.apache.qpid.proton.engine.Receiver;
import org.apache.qpid.proton.engine.Sasl;
import org.apache.qpid.proton.engine.Sender;
import org.apache.qpid.proton.engine.Session;
import org.apache.qpid.proton.engine.Transport;
import org.apache.qpid.proton.message.Message;

/**
 * One request to {@code sys$jndi} and its reply, on a connection of their own.
 *
 * <p>Applications look names up rarely and seldom close their context. Keeping nothing between
 * lookups leaves no thread or socket to leak, nothing to lock, and no dead connection after a restart.
 */
final class Lookup {
    private static final String LOOKUP_QUEUE = "sys$jndi";
    private static final int MAX_FRAME_BYTES = 64 * 1024;
    /** Holds a request for the longest name that a context passes on. */
    private static final int MAX_REQUEST_BYTES = 16 * 1024;

    private final Settings settings;
    private final ProviderUrl.Router router;
    private final Transport transport = Proton.transport();
    private final Connection connection = Proton.connection();
    private final Session session = connection.session();
    private final Sender requests = session.sender("requests");
    private final Receiver replies = session.receiver("replies");
    private final Wire wire;

    private Lookup(Settings settings, ProviderUrl.Router router) {
        this.settings = settings;
        this.router = router;
        transport.setMaxFrameSize(MAX_FRAME_BYTES);
        wire = new Wire(transport, settings.timeout);
    }

    /** Returns the object that the router's reply describes. */
    static Object ask(Settings settings, ProviderUrl.Router router, String name) throws NamingException {
        String failed = "cannot look up `" + name + "` on " + router + ": ";
        Lookup lookup = new Lookup(settings, router);
        Map<String, Object> reply;
        try (Wire wire = lookup.wire) {
            wire.connect(router.host, router.port);
            lookup.logIn();
            lookup.attach();
            reply = lookup.awaitReply(lookup.send(name));
            lookup.sayGoodbye();
        } catch (SocketTimeoutException error) {
            throw communication(failed + "no answer within " + settings.timeout.toMillis()
                    + " ms; check the router, or raise " + ApusContextFactory.TIMEOUT, error);
        } catch (IOException | RuntimeException error) {
            // Proton reports malformed input with unchecked exceptions of several kinds.
            throw communication(failed + error.getMessage()
                    + "; check that the router runs and that this is its AMQP port", error);
        }
        // The address of a temporary queue ends in the name of its router.
        boolean isOwn = lookup.replies.getRemoteSource().getAddress().endsWith("@" + reply.get("router"));
        boolean pinned = !isOwn || name.contains("@");
        return Replies.toObject(name, reply, advertised -> settings.url.forFactory(advertised, pinned));
    }

    private static NamingException communication(String message, Exception cause) {
        NamingException error = new CommunicationException(message);
        error.setRootCause(cause);
        return error;
    }

    private void logIn() throws IOException, NamingException {
        Sasl sasl = transport.sasl();
        sasl.client();
        wire.runUntil(() -> sasl.getRemoteMechanisms().length > 0);
        String mechanism = settings.user == null ? "ANONYMOUS" : "PLAIN";
        if (!Arrays.asList(sasl.getRemoteMechanisms()).contains(mechanism)) {
            String offer = router + " offers the logins "
                    + Arrays.toString(sasl.getRemoteMechanisms()) + ", not " + mechanism;
            throw settings.user == null
                    ? new AuthenticationException(offer + "; set java.naming.security.principal")
                    : new AuthenticationNotSupportedException(offer);
        }
        if (settings.user == null) {
            sasl.setMechanisms(mechanism);
        } else {
            sasl.plain(settings.user, settings.password);
        }
        wire.runUntil(() -> sasl.getOutcome() != Sasl.SaslOutcome.PN_SASL_NONE);
        if (sasl.getOutcome() == Sasl.SaslOutcome.PN_SASL_AUTH) {
            String who = settings.user == null ? "an anonymous login" : "user `" + settings.user + "`";
            throw new AuthenticationException(router + " refused " + who
                    + "; check java.naming.security.principal and java.naming.security.credentials");
        }
        if (sasl.getOutcome() != Sasl.SaslOutcome.PN_SASL_OK) {
            throw new ServiceUnavailableException(router + " cannot check logins now");
        }
    }

    private void attach() throws IOException, NamingException {
        Target lookupQueue = new Target();
        lookupQueue.setAddress(LOOKUP_QUEUE);
        lookupQueue.setCapabilities(Symbol.valueOf("queue"));
        requests.setSource(new Source());
        requests.setTarget(lookupQueue);

        Source temporaryQueue = new Source();
        temporaryQueue.setDynamic(true);
        temporaryQueue.setExpiryPolicy(TerminusExpiryPolicy.LINK_DETACH);
        temporaryQueue.setDynamicNodeProperties(
                Map.of(Symbol.valueOf("lifetime-policy"), DeleteOnClose.getInstance()));
        temporaryQueue.setCapabilities(Symbol.valueOf("temporary-queue"));
        replies.setSource(temporaryQueue);
        replies.setTarget(new Target());

        connection.setContainer("apus-jndi-" + UUID.randomUUID());
        connection.setHostname(router.host);
        transport.bind(connection);
        endpoints().forEach(Endpoint::open);
        replies.flow(1);
        await(() -> replies.getRemoteSource() != null && requests.getCredit() > 0);
    }

    private Delivery send(String name) throws IOException {
        Message request = Proton.message();
        request.setDurable(false);
        // Relative, so that a client's wrong clock cannot make the request expire on arrival.
        request.setTtl(wire.remainingMillis());
        request.setMessageId(UUID.randomUUID());
        request.setAddress(LOOKUP_QUEUE);
        request.setReplyTo(replies.getRemoteSource().getAddress());
        request.setApplicationProperties(
                new ApplicationProperties(Map.of("operation", "lookup", "name", name)));

        WritableBuffer.ByteBufferWrapper encoded = WritableBuffer.ByteBufferWrapper.allocate(MAX_REQUEST_BYTES);
        request.encode(encoded);
        Delivery delivery = requests.delivery(new byte[] {0});
        requests.send(encoded.toReadableBuffer());
        requests.advance();
        return delivery;
    }

    /** The temporary queue serves this request alone, so whatever arrives there is its reply. */
    private Map<String, Object> awaitReply(Delivery request) throws IOException, NamingException {
        await(() -> hasReply() || request.getRemoteState() instanceof Rejected);
        if (!hasReply()) {
            throw refusal(((Rejected) request.getRemoteState()).getError());
        }
        Delivery delivery = replies.current();
        Message reply = Proton.message();
        reply.decode(replies.recv());
        delivery.disposition(Accepted.getInstance());
        delivery.settle();
        if (reply.getApplicationProperties() == null) {
            throw new ProtocolException("its reply has no properties");
        }
        return reply.getApplicationProperties().getValue();
    }

    private boolean hasReply() {
        return replies.current() != null && !replies.current().isPartial();
    }

    private void sayGoodbye() {
        try {
            // Proton writes a close ahead of pending dispositions, so those go out first.
            wire.runUntil(() -> true);
            connection.close();
            wire.runUntil(() -> connection.getRemoteState() == EndpointState.CLOSED);
        } catch (IOException ignored) {
            // The reply has arrived, and stays true however the connection ends.
        }
    }

    private void await(BooleanSupplier done) throws IOException, NamingException {
        wire.runUntil(() -> done.getAsBoolean() || closedByRouter() != null);
        if (!done.getAsBoolean()) {
            throw refusal(closedByRouter().getRemoteCondition());
        }
    }

    private List<Endpoint> endpoints() {
        return List.of(connection, session, replies, requests);
    }

    private Endpoint closedByRouter() {
        return endpoints().stream()
                .filter(endpoint -> endpoint.getRemoteState() == EndpointState.CLOSED)
                .findFirst()
                .orElse(null);
    }

    private NamingException refusal(ErrorCondition error) {
        if (error == null || error.getCondition() == null) {
            return new ServiceUnavailableException(router + " ended the lookup without a reason");
        }
        String message = router + " refused the lookup: " + error.getDescription()
                + " (" + error.getCondition() + ")";
        return AmqpError.UNAUTHORIZED_ACCESS.equals(error.getCondition())
                ? new NoPermissionException(message)
                : new ServiceUnavailableException(message);
    }
}
