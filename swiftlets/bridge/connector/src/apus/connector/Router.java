package apus.connector;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/**
 * The channel to the router. Standard input is a socket and carries both directions, so nothing that a
 * provider or the JVM prints can get in between. A frame is four bytes of length and an AMQP list.
 */
public final class Router {
    private final DataOutputStream out =
            new DataOutputStream(new BufferedOutputStream(new FileOutputStream(FileDescriptor.in)));
    /** The router bounds what it leaves unanswered. */
    private final BlockingQueue<Frame> requests = new LinkedBlockingQueue<>();

    Router() {
        System.setIn(InputStream.nullInputStream());
        new Thread(this::read, "router").start();
    }

    public Frame next() throws InterruptedException {
        return requests.take();
    }

    public synchronized void tell(Object... event) {
        byte[] frame = Values.encode(Arrays.asList(event));
        try {
            out.writeInt(frame.length);
            out.write(frame);
            out.flush();
        } catch (IOException routerIsGone) {
            Runtime.getRuntime().halt(1);
        }
    }

    /** Ends the process. The provider takes back whatever is not committed. */
    public synchronized void fail(String cause) {
        tell("failed", cause);
        Runtime.getRuntime().halt(1);
    }

    /** This thread waits for nothing else, so it sees the router's end whatever the provider is doing. */
    private void read() {
        DataInputStream in = new DataInputStream(new BufferedInputStream(new FileInputStream(FileDescriptor.in)));
        try {
            while (true) {
                byte[] frame = new byte[in.readInt()];
                in.readFully(frame);
                requests.add(new Frame((List<?>) Values.decode(frame)));
            }
        } catch (IOException routerIsGone) {
            Runtime.getRuntime().halt(1);
        }
    }
}
