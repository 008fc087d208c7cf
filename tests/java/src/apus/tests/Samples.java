package apus.tests;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.zip.CRC32;

/** Numbered messages that use all that JMS can carry, and a description to compare them by. */
final class Samples {
    static final String NUMBER = "number";

    private Samples() {}

    /** The six body types take turns. */
    static Message varied(Session session, int number) throws JMSException {
        Message message = body(session, number);
        message.setJMSCorrelationID("order-" + number);
        message.setJMSType("mail");
        message.setJMSReplyTo(session.createQueue("receipts@shop"));
        message.setStringProperty("JMSXGroupID", "mailing");
        message.setIntProperty("JMSXGroupSeq", number + 1);
        message.setIntProperty(NUMBER, number);
        for (Map.Entry<String, Object> value : values(number).entrySet()) {
            message.setObjectProperty(value.getKey(), value.getValue());
        }
        return message;
    }

    static Message ofSize(Session session, int number, int bytes) throws JMSException {
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(noise(number, bytes));
        message.setIntProperty(NUMBER, number);
        return message;
    }

    private static Map<String, Object> values(int number) {
        return new TreeMap<>(Map.of(
                "aBoolean", number % 2 == 0,
                "aByte", (byte) number,
                "aShort", (short) -number,
                "anInt", Integer.MIN_VALUE + number,
                "aLong", Long.MAX_VALUE - number,
                "aFloat", number + 0.5f,
                "aDouble", number + 0.25,
                "aString", "Grüße 🐦 " + number,
                "anEmptyString", ""));
    }

    private static Message body(Session session, int number) throws JMSException {
        Map<String, Object> entries = values(number);
        entries.put("aChar", 'é');
        entries.put("someBytes", noise(number, 16));
        switch (number % 6) {
            case 0:
                return session.createTextMessage("Liebe Kundin № " + number);
            case 1:
                return ofSize(session, number, number % 2000 + 1);
            case 2:
                MapMessage map = session.createMapMessage();
                for (Map.Entry<String, Object> entry : entries.entrySet()) {
                    map.setObject(entry.getKey(), entry.getValue());
                }
                return map;
            case 3:
                StreamMessage stream = session.createStreamMessage();
                for (Object value : entries.values()) {
                    stream.writeObject(value);
                }
                return stream;
            case 4:
                return session.createObjectMessage(BigDecimal.valueOf(number, 2));
            default:
                return session.createMessage();
        }
    }

    private static byte[] noise(int seed, int length) {
        byte[] bytes = new byte[length];
        new Random(seed).nextBytes(bytes);
        return bytes;
    }

    /** Every header, property and body value with its type, but for those that count deliveries. */
    static String describe(Message message) throws JMSException {
        Map<String, Object> fields = new TreeMap<>();
        fields.put("JMSMessageID", message.getJMSMessageID());
        fields.put("JMSCorrelationID", message.getJMSCorrelationID());
        fields.put("JMSDestination", typed(message.getJMSDestination()));
        fields.put("JMSReplyTo", typed(message.getJMSReplyTo()));
        fields.put("JMSDeliveryMode", message.getJMSDeliveryMode());
        fields.put("JMSPriority", message.getJMSPriority());
        fields.put("JMSTimestamp", message.getJMSTimestamp());
        fields.put("JMSExpiration", message.getJMSExpiration());
        fields.put("JMSDeliveryTime", message.getJMSDeliveryTime());
        fields.put("JMSType", message.getJMSType());
        for (Enumeration<?> names = message.getPropertyNames(); names.hasMoreElements(); ) {
            String name = (String) names.nextElement();
            fields.put(name, typed(message.getObjectProperty(name)));
        }
        fields.remove("JMSXDeliveryCount");
        fields.put("body", describeBody(message));
        List<String> pairs = new ArrayList<>();
        fields.forEach((name, value) -> pairs.add(name + "=" + value));
        return String.join("|", pairs);
    }

    private static String describeBody(Message message) throws JMSException {
        if (message instanceof TextMessage) {
            return "text " + ((TextMessage) message).getText();
        }
        if (message instanceof BytesMessage) {
            ((BytesMessage) message).reset();
            return "bytes " + typed(message.getBody(byte[].class));
        }
        if (message instanceof ObjectMessage) {
            return "object " + typed(((ObjectMessage) message).getObject());
        }
        if (message instanceof MapMessage) {
            Map<String, String> entries = new TreeMap<>();
            Map<?, ?> body = message.getBody(Map.class);
            body.forEach((name, value) -> entries.put((String) name, typed(value)));
            return "map " + entries;
        }
        return message instanceof StreamMessage ? "stream " + items((StreamMessage) message) : "none";
    }

    private static List<String> items(StreamMessage stream) throws JMSException {
        List<String> items = new ArrayList<>();
        stream.reset();
        try {
            while (true) {
                items.add(typed(stream.readObject()));
            }
        } catch (MessageEOFException end) {
            return items;
        }
    }

    private static String typed(Object value) {
        if (value instanceof byte[]) {
            CRC32 checksum = new CRC32();
            checksum.update((byte[]) value);
            return ((byte[]) value).length + ":" + checksum.getValue();
        }
        return value == null ? "null" : value.getClass().getSimpleName() + ":" + value;
    }
}
