package apus.jndi;

import java.io.Closeable;
import java.io.EOFException;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import org.apache.qpid.proton.engine.Transport;

/** Moves bytes between a socket and Proton's engine on the caller's thread, until a deadline. */
final class Wire implements Closeable {
    /** Holds a listing of several hundred thousand names, and bounds what a wrong peer can make us hold. */
    private static final int MAX_RECEIVED_BYTES = 64 << 20;

    private final Socket plain = new DeadlineSocket();
    private final byte[] buffer = new byte[16 * 1024];
    private final Transport transport;
    private final Duration timeout;
    private Socket socket = plain;
    private long deadlineNanos;
    private int receivedBytes;

    /** TLS reads many times for one record, so a time-out for each of our own reads would not do. */
    private final class DeadlineSocket extends Socket {
        @Override
        public InputStream getInputStream() throws IOException {
            return new FilterInputStream(super.getInputStream()) {
                @Override
                public int read(byte[] bytes, int offset, int length) throws IOException {
                    setSoTimeout(remainingMillis());
                    return super.read(bytes, offset, length);
                }
            };
        }
    }

    Wire(Transport transport, Duration timeout) {
        this.transport = transport;
        this.timeout = timeout;
        renewLimits();
    }

    /** Each request has the whole time-out and the whole size limit. */
    void renewLimits() {
        deadlineNanos = System.nanoTime() + timeout.toNanos();
        receivedBytes = 0;
    }

    void connect(ProviderUrl.Router router) throws IOException {
        plain.connect(new InetSocketAddress(router.host, router.port), remainingMillis());
        plain.setTcpNoDelay(true);
        if (router.tls != null) {
            socket = router.tls.secure(plain, router.host, router.port);
        }
    }

    void runUntil(BooleanSupplier done) throws IOException {
        for (write(); !done.getAsBoolean(); write()) {
            read();
        }
    }

    int remainingMillis() throws SocketTimeoutException {
        long millis = Duration.ofNanos(deadlineNanos - System.nanoTime()).toMillis();
        if (millis <= 0) {
            throw new SocketTimeoutException("the deadline has passed");
        }
        return (int) Math.min(millis, Integer.MAX_VALUE);
    }

    /** All that is written before a reply is awaited fits into the socket's buffer, so this needs no deadline. */
    private void write() throws IOException {
        while (transport.pending() > 0) {
            int length = Math.min(transport.pending(), buffer.length);
            transport.head().duplicate().get(buffer, 0, length);
            socket.getOutputStream().write(buffer, 0, length);
            transport.pop(length);
        }
    }

    private void read() throws IOException {
        if (transport.capacity() <= 0) {
            throw new ProtocolException("it does not speak AMQP 1.0");
        }
        int length = socket.getInputStream().read(buffer, 0, Math.min(transport.capacity(), buffer.length));
        if (length < 0) {
            throw new EOFException("it closed the connection");
        }
        receivedBytes += length;
        if (receivedBytes > MAX_RECEIVED_BYTES) {
            throw new ProtocolException("it sent more than " + MAX_RECEIVED_BYTES + " bytes");
        }
        transport.tail().put(buffer, 0, length);
        transport.process();
    }

    @Override
    public void close() throws IOException {
        try (plain) {
            socket.close();
        }
    }
}
