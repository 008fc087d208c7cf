package apus.jndi;

import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.NamingException;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import org.apache.qpid.jms.transports.TransportOptions;
import org.apache.qpid.jms.transports.TransportSupport;
import org.apache.qpid.jms.util.PropertyUtil;

/** TLS to one router. Qpid JMS reads the options, so a lookup trusts just what a connection does. */
final class Tls {
    private final SSLContext context;
    private final SSLParameters parameters;

    Tls(URI url, String listOptions) throws NamingException {
        TransportOptions options = new TransportOptions();
        Set<String> unknown;
        try {
            Map<String, String> given = new HashMap<>(select("transport.", url.getRawQuery()));
            given.putAll(select("failover.nested.transport.", listOptions));
            unknown = PropertyUtil.setProperties(options, given).keySet();
            context = TransportSupport.createJdkSslContext(options);
            parameters = TransportSupport.createJdkSslEngine(url, context, options).getSSLParameters();
        } catch (Exception cause) {
            NamingException error = new ConfigurationException("cannot set up TLS with the transport options in "
                    + Context.PROVIDER_URL + ": " + cause.getMessage());
            error.setRootCause(cause);
            throw error;
        }
        if (!unknown.isEmpty()) {
            throw new ConfigurationException(
                    Context.PROVIDER_URL + " has unknown or invalid transport options: " + unknown);
        }
    }

    private static Map<String, String> select(String prefix, String options) throws Exception {
        return PropertyUtil.filterProperties(new HashMap<>(PropertyUtil.parseQuery(options)), prefix);
    }

    Socket secure(Socket plain, String host, int port) throws IOException {
        SSLSocket socket = (SSLSocket) context.getSocketFactory().createSocket(plain, host, port, true);
        socket.setSSLParameters(parameters);
        socket.startHandshake();
        return socket;
    }
}
