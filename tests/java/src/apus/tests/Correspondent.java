package apus.tests;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import javax.naming.InitialContext;

/**
 * Sends and receives messages that are spelled out as fields, each {@code name=value}. A line is {@code send} or
 * {@code receive}, a queue, and for sending the fields. The answer has the fields of the message.
 */
public final class Correspondent {
    private static final String PROPERTY = "property.";

    private final Session session;

    private Correspondent(Session session) {
        this.session = session;
    }

    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = (ConnectionFactory) new InitialContext().lookup("ConnectionFactory");
        try (Connection connection = factory.createConnection()) {
            connection.start();
            Correspondent correspondent = new Correspondent(connection.createSession());
            for (Scanner input = Program.input(); input.hasNextLine(); ) {
                Program.report(correspondent.obey(Arrays.asList(input.nextLine().split("\t"))).toArray());
            }
        }
    }

    private List<String> obey(List<String> words) throws ClassNotFoundException, IOException, JMSException {
        Queue queue = session.createQueue(words.get(1));
        if (words.get(0).equals("send")) {
            Map<String, String> fields = new LinkedHashMap<>();
            words.stream().skip(2).map(field -> field.split("=", 2)).forEach(pair -> fields.put(pair[0], pair[1]));
            return headers(send(queue, fields));
        }
        try (MessageConsumer consumer = session.createConsumer(queue)) {
            Message message = consumer.receive();
            List<String> answer = headers(message);
            for (Enumeration<?> names = message.getPropertyNames(); names.hasMoreElements(); ) {
                String name = (String) names.nextElement();
                answer.add(PROPERTY + name + "=" + Spelling.of(message.getObjectProperty(name)));
            }
            answer.addAll(Spelling.ofBody(message));
            return answer;
        }
    }

    private Message send(Queue queue, Map<String, String> fields)
            throws ClassNotFoundException, IOException, JMSException {
        Message message = Spelling.body(session, fields);
        message.setJMSCorrelationID(fields.get("JMSCorrelationID"));
        message.setJMSType(fields.get("JMSType"));
        String replyTo = fields.get("JMSReplyTo");
        if (replyTo != null) {
            String topic = replyTo.replaceFirst("^topic:", "");
            message.setJMSReplyTo(topic.equals(replyTo) ? session.createQueue(replyTo) : session.createTopic(topic));
        }
        for (Map.Entry<String, String> field : fields.entrySet()) {
            if (field.getKey().startsWith(PROPERTY)) {
                message.setObjectProperty(field.getKey().substring(PROPERTY.length()), Spelling.value(field.getValue()));
            }
        }
        long expiration = Long.parseLong(fields.get("JMSExpiration"));
        try (MessageProducer producer = session.createProducer(queue)) {
            producer.send(
                    message,
                    Integer.parseInt(fields.get("JMSDeliveryMode")),
                    Integer.parseInt(fields.get("JMSPriority")),
                    expiration == 0 ? 0 : expiration - System.currentTimeMillis());
        }
        return message;
    }

    private static List<String> headers(Message message) throws JMSException {
        Map<String, Object> headers = new LinkedHashMap<>();
        headers.put("JMSDestination", address(message.getJMSDestination()));
        headers.put("JMSDeliveryMode", message.getJMSDeliveryMode());
        headers.put("JMSMessageID", message.getJMSMessageID());
        headers.put("JMSTimestamp", message.getJMSTimestamp());
        headers.put("JMSCorrelationID", message.getJMSCorrelationID());
        headers.put("JMSReplyTo", address(message.getJMSReplyTo()));
        headers.put("JMSRedelivered", message.getJMSRedelivered());
        headers.put("JMSType", message.getJMSType());
        headers.put("JMSExpiration", message.getJMSExpiration());
        headers.put("JMSPriority", message.getJMSPriority());
        headers.values().removeIf(value -> value == null);
        List<String> answer = new ArrayList<>(List.of("answer"));
        headers.forEach((name, value) -> answer.add(name + "=" + value));
        return answer;
    }

    private static String address(Destination destination) throws JMSException {
        if (destination instanceof Topic) {
            return "topic:" + ((Topic) destination).getTopicName();
        }
        return destination == null ? null : ((Queue) destination).getQueueName();
    }
}
