package apus.jndi;

import java.io.IOException;
import java.net.SocketTimeoutException;
import java.net.UnknownHostException;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import javax.naming.CommunicationException;
import javax.naming.NamingException;
import javax.naming.NoPermissionException;
import javax.naming.ServiceUnavailableException;
import javax.net.ssl.SSLException;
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
import org.apache.qpid.proton.engine.Sender;
import org.apache.qpid.proton.engine.Session;
import org.apache.qpid.proton.engine.Transport;
import org.apache.qpid.proton.message.Message;

/**
 * The requests of one operation to {@code sys$jndi}, one after another, on a connection of their own.
 *
 * <p>Applications look names up rarely and seldom close their context. Keeping nothing between
 * operations leaves no thread or socket to leak, nothing to lock, and no dead connection after a restart.
 */
final class Exchange implements AutoCloseable {
    private static final String LOOKUP_QUEUE = "sys$jndi";
    private static final int MAX_FRAME_BYTES = 64 * 1024;
    /** Holds a request for the longest name that a context passes on. */
    private static final int MAX_REQUEST_BYTES = 16 * 1024;

    final ProviderUrl.Router router;

    private final Settings settings;
    private final Transport transport = Proton.transport();
    private final Connection connection = Proton.connection();
    private final Session session = connection.session();
    private final Sender requests = session.sender("requests");
    private final Receiver replies = session.receiver("replies");
    private final Wire wire;
    private int requestCount;
    private boolean isBroken = true;

    Exchange(Settings settings, ProviderUrl.Router router) {
        this.settings = settings;
        this.router = router;
        transport.setMaxFrameSize(MAX_FRAME_BYTES);
        wire = new Wire(transport, settings.timeout);
    }

    void open() throws NamingException {
        try {
            wire.connect(router);
            Login.run(transport.sasl(), wire, settings, router);
            attach();
            isBroken = false;
        } catch (IOException | RuntimeException error) {
            throw communication("cannot reach " + router, error);
        }
    }

    Message ask(Map<String, Object> request) throws NamingException {
        isBroken = true;
        try {
            Message reply = awaitReply(send(request));
            wire.renewLimits();
            isBroken = false;
            return reply;
        } catch (IOException | RuntimeException error) {
            String name = request.containsKey("name") ? " of `" + request.get("name") + "`" : "";
            throw communication("the " + request.get("operation") + name + " failed on " + router, error);
        }
    }

    /** The address of a temporary queue ends in the name of its router. */
    String routerName() {
        String address = replies.getRemoteSource().getAddress();
        return address.substring(address.lastIndexOf('@') + 1);
    }

    /** Whether the connection failed or was refused, unlike a request that got a no for an answer. */
    boolean isBroken() {
        return isBroken;
    }

    boolean hasAsked() {
        return requestCount > 0;
    }

    /** Proton reports malformed input with unchecked exceptions of several kinds. */
    private NamingException communication(String failed, Exception cause) {
        String reason;
        if (cause instanceof SocketTimeoutException || cause.getCause() instanceof SocketTimeoutException) {
            reason = "no answer within " + settings.timeout.toMillis() + " ms; check the router, or raise "
                    + ApusContextFactory.TIMEOUT;
        } else if (cause instanceof SSLException) {
            reason = cause.getMessage() + "; check that this port speaks TLS, and that its certificate names "
                    + "this host and is trusted by transport.trustStoreLocation";
        } else if (cause instanceof UnknownHostException) {
            reason = "its host name is unknown";
        } else {
            reason = cause.getMessage() + "; check that the router runs and that this is its AMQP port";
        }
        NamingException error = new CommunicationException(failed + ": " + reason);
        error.setRootCause(cause);
        return error;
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
        await(() -> replies.getRemoteSource() != null && requests.getCredit() > 0);
    }

    private Delivery send(Map<String, Object> properties) throws IOException {
        Message request = Proton.message();
        request.setDurable(false);
        // Relative, so that a client's wrong clock cannot make the request expire on arrival.
        request.setTtl(wire.remainingMillis());
        request.setMessageId(UUID.randomUUID());
        request.setAddress(LOOKUP_QUEUE);
        request.setReplyTo(replies.getRemoteSource().getAddress());
        request.setApplicationProperties(new ApplicationProperties(properties));

        WritableBuffer.ByteBufferWrapper encoded = WritableBuffer.ByteBufferWrapper.allocate(MAX_REQUEST_BYTES);
        request.encode(encoded);
        replies.flow(1);
        Delivery delivery = requests.delivery(new byte[] {(byte) requestCount++});
        requests.send(encoded.toReadableBuffer());
        requests.advance();
        return delivery;
    }

    /** The temporary queue serves one request at a time, so whatever arrives there is its reply. */
    private Message awaitReply(Delivery request) throws IOException, NamingException {
        await(() -> hasReply() || request.getRemoteState() instanceof Rejected);
        if (!hasReply()) {
            throw refusal(((Rejected) request.getRemoteState()).getError());
        }
        Delivery delivery = replies.current();
        Message reply = Proton.message();
        reply.decode(replies.recv());
        delivery.disposition(Accepted.getInstance());
        delivery.settle();
        request.settle();
        return reply;
    }

    private boolean hasReply() {
        return replies.current() != null && !replies.current().isPartial();
    }

    @Override
    public void close() {
        try (wire) {
            if (!isBroken) {
                // Proton writes a close ahead of pending dispositions, so those go out first.
                wire.runUntil(() -> true);
                connection.close();
                wire.runUntil(() -> connection.getRemoteState() == EndpointState.CLOSED);
            }
        } catch (IOException | RuntimeException ignored) {
            // The outcome is known, and stays true however the connection ends.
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
            return new ServiceUnavailableException(router + " ended the request without a reason");
        }
        String message = router + " refused the request: " + error.getDescription()
                + " (" + error.getCondition() + ")";
        return AmqpError.UNAUTHORIZED_ACCESS.equals(error.getCondition())
                ? new NoPermissionException(message)
                : new ServiceUnavailableException(message);
    }
}
