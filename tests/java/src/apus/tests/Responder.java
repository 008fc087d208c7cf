package apus.tests;

import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.util.Locale;

/** Answers {@code count} requests in upper case, through a producer without a destination. */
public final class Responder {
    private Responder() {}

    public static void main(String[] arguments) throws Exception {
        Program.connected((connection, destination) -> {
            Session session = connection.createSession();
            MessageConsumer requests = session.createConsumer(destination);
            MessageProducer replies = session.createProducer(null);
            for (int left = Integer.getInteger("count"); left > 0; left--) {
                TextMessage request = (TextMessage) requests.receive();
                Message reply = session.createTextMessage(request.getText().toUpperCase(Locale.ROOT));
                reply.setJMSCorrelationID(request.getJMSMessageID());
                replies.send(request.getJMSReplyTo(), reply);
            }
        });
    }
}
