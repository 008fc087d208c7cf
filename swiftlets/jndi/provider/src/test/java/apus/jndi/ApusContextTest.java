package apus.jndi;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.LockSupport;
import javax.naming.AuthenticationException;
import javax.naming.CommunicationException;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.InvalidNameException;
import javax.naming.NamingException;
import javax.naming.OperationNotSupportedException;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTemporaryQueue;
import org.apache.qpid.proton.Proton;
import org.apache.qpid.proton.engine.Sasl;
import org.apache.qpid.proton.engine.Transport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Against peers that misbehave as no router does. Lookups on real routers are in tests/e2e. */
@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ApusContextTest {
    private ServerSocket server;
    private Context context;

    private interface Peer {
        String talk(Socket socket) throws IOException;
    }

    @BeforeEach
    void listen() throws IOException, NamingException {
        server = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"));
        context = new InitialContext(new Hashtable<>(Map.of(
                Context.INITIAL_CONTEXT_FACTORY, ApusContextFactory.class.getName(),
                Context.PROVIDER_URL, "amqp://127.0.0.1:" + server.getLocalPort())));
    }

    @AfterEach
    void stopListening() throws IOException {
        server.close();
    }

    private Future<String> serve(Peer peer) {
        FutureTask<String> task = new FutureTask<>(() -> {
            try (Socket socket = server.accept()) {
                return peer.talk(socket);
            }
        });
        new Thread(task).start();
        return task;
    }

    private static String readToEnd(Socket socket) throws IOException {
        return new String(socket.getInputStream().readAllBytes(), StandardCharsets.ISO_8859_1);
    }

    /** Offers PLAIN alone, refuses whoever tries, and returns what the client sent as its login. */
    private static String refuseLogin(Socket socket) throws IOException {
        Transport transport = Proton.transport();
        Sasl sasl = transport.sasl();
        sasl.server();
        sasl.setMechanisms("PLAIN");
        byte[] login = {};
        for (int next = socket.getInputStream().read(); next >= 0; next = socket.getInputStream().read()) {
            transport.tail().put((byte) next);
            transport.process();
            if (sasl.pending() > 0) {
                login = new byte[sasl.pending()];
                sasl.recv(login, 0, login.length);
                sasl.done(Sasl.SaslOutcome.PN_SASL_AUTH);
            }
            byte[] output = new byte[Math.max(0, transport.pending())];
            if (output.length > 0) {
                transport.head().duplicate().get(output);
                transport.pop(output.length);
                socket.getOutputStream().write(output);
            }
        }
        return new String(login, StandardCharsets.UTF_8);
    }

    @Test
    void theStandardCredentialsAreSentAndARefusalNamesOnlyTheUser() throws Exception {
        Future<String> login = serve(ApusContextTest::refuseLogin);
        context.addToEnvironment(Context.SECURITY_PRINCIPAL, "till");
        context.addToEnvironment(Context.SECURITY_CREDENTIALS, "sésame");

        String message = assertThrows(AuthenticationException.class, () -> context.lookup("orders")).getMessage();

        assertEquals("\0till\0sésame", login.get());
        assertTrue(message.contains("`till`"), message);
        assertFalse(message.contains("sésame"), message);
    }

    @Test
    void aRouterThatWantsALoginIsReportedWithTheKeyToSet() {
        serve(ApusContextTest::refuseLogin);
        String message = assertThrows(AuthenticationException.class, () -> context.lookup("orders")).getMessage();
        assertTrue(message.contains(Context.SECURITY_PRINCIPAL), message);
    }

    @Test
    void aSilentPeerIsGivenUpAndItsSocketClosed() throws Exception {
        Future<String> received = serve(ApusContextTest::readToEnd);
        context.addToEnvironment(ApusContextFactory.TIMEOUT, "2s");

        String message = assertThrows(CommunicationException.class, () -> context.lookup("orders")).getMessage();

        assertTrue(message.contains("no answer within 2000 ms"), message);
        assertTrue(received.get().startsWith("AMQP"));
    }

    @Test
    void aPeerOfAnotherProtocolIsReportedWithoutWaitingForTheTimeOut() throws Exception {
        serve(socket -> {
            socket.getOutputStream().write("HTTP/1.1 400 Bad Request\r\n\r\n".getBytes(StandardCharsets.US_ASCII));
            return readToEnd(socket);
        });
        String message = assertThrows(CommunicationException.class, () -> context.lookup("orders")).getMessage();
        assertTrue(message.contains("its AMQP port"), message);
    }

    @Test
    void anOverlongNameIsRefusedBeforeItIsSent() {
        assertThrows(InvalidNameException.class, () -> context.lookup("x".repeat(1025)));
    }

    @Test
    void whatCannotBeBoundIsRefusedBeforeItIsSent() {
        assertThrows(OperationNotSupportedException.class, () -> context.bind("orders", "x"));
        assertThrows(OperationNotSupportedException.class, () -> context.bind("orders", null));
        assertThrows(OperationNotSupportedException.class, () -> context.rebind("x", new JmsQueue("orders@hq")));
        assertThrows(OperationNotSupportedException.class, () -> context.rename("a", "b"));
        assertThrows(OperationNotSupportedException.class, () -> context.createSubcontext("a"));
        assertThrows(InvalidNameException.class, () -> context.bind("", new JmsTemporaryQueue("tmp$1@hq")));
        assertThrows(InvalidNameException.class, () -> context.unbind("java:comp/env/"));
    }

    @Test
    void theComponentEnvironmentIsTheRoot() throws NamingException {
        for (String name : List.of("", "java:comp/env", "java:comp/env/", "java:/comp/env")) {
            assertEquals("", ((Context) context.lookup(name)).getNameInNamespace());
        }
    }

    @Test
    void aTlsHandshakeThatTricklesEndsAtTheTimeOut() throws Exception {
        Future<String> ended = serve(socket -> {
            // The header of a handshake record of 16,000 bytes, which then come one by one.
            socket.getOutputStream().write(new byte[] {22, 3, 3, 0x3E, (byte) 0x80});
            while (true) {
                socket.getOutputStream().write(0);
                LockSupport.parkNanos(Duration.ofMillis(20).toNanos());
            }
        });
        context.addToEnvironment(Context.PROVIDER_URL, "amqps://127.0.0.1:" + server.getLocalPort());
        context.addToEnvironment(ApusContextFactory.TIMEOUT, "1s");

        String message = assertThrows(CommunicationException.class, () -> context.lookup("orders")).getMessage();

        assertTrue(message.contains("no answer within 1000 ms"), message);
        assertTrue(assertThrows(ExecutionException.class, ended::get).getCause() instanceof IOException);
    }

    @Test
    void aRefusedLoginIsNotTriedAgainUnderFailover() throws NamingException {
        serve(ApusContextTest::refuseLogin);
        context.addToEnvironment(Context.PROVIDER_URL, "failover:(amqp://127.0.0.1:" + server.getLocalPort() + ")");
        context.addToEnvironment(Context.SECURITY_PRINCIPAL, "till");
        assertThrows(AuthenticationException.class, () -> context.list(""));
    }
}
