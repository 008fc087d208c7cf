package apus.tests;

import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.Scanner;

/** Sends each line of standard input as a request, and reports the reply on its temporary queue. */
public final class Requester {
    private Requester() {}

    public static void main(String[] arguments) throws Exception {
        Program.connected((connection, destination) -> {
            Session session = connection.createSession();
            TemporaryQueue replyTo = session.createTemporaryQueue();
            MessageConsumer replies = session.createConsumer(replyTo);
            MessageProducer requests = session.createProducer(destination);
            Program.report("reply-to", replyTo.getQueueName());
            for (Scanner input = Program.input(); input.hasNextLine(); ) {
                Message request = session.createTextMessage(input.nextLine());
                request.setJMSReplyTo(replyTo);
                requests.send(request);
                Message reply = replies.receive();
                boolean correlated = request.getJMSMessageID().equals(reply.getJMSCorrelationID());
                Program.report("answer", reply.getBody(String.class), correlated);
            }
        });
    }
}
