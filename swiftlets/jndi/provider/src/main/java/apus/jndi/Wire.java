package apus.jndi;

import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import org.apache.qpid.proton.engine.Transport;

/** Moves bytes between a socket and Proton's engine on the caller's thread, until one deadline. */
final class Wire implements Closeable {
    /** A lookup needs a few hundred bytes. This bounds what a wrong peer can make us hold. */
    private static final int MAX_RECEIVED_BYTES = 1 << 20;

    private final Socket socket = new Socket();
    private final byte[] buffer = new byte[4096];
    private final Transport transport;
    private final long deadlineNanos;
    private int receivedBytes;

    Wire(Transport transport, Duration timeout) {
        this.transport = transport;
        deadlineNanos = System.nanoTime() + timeout.toNanos();
    }

    void connect(String host, int port) throws IOException {
        socket.connect(new InetSocketAddress(host, port), remainingMillis());
        socket.setTcpNoDelay(true);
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

    /** All that a lookup writes fits into the socket's buffer, so this needs no deadline. */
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
        socket.setSoTimeout(remainingMillis());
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
        socket.close();
    }
}
