package apus.connector.javax;

import apus.connector.AllowedClasses;
import apus.connector.Failure;
import apus.connector.Values;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.Topic;

/** Between the provider's messages and the router's form of them: a map of headers, properties and body. */
final class Conversion {
    /** Holds a reply address for which the provider can make no destination. */
    private static final String REPLY_TO = "ApusReplyTo";
    private static final String QUEUE = "queue:";
    private static final String TOPIC = "topic:";

    private final Bodies bodies;
    private final long maxBytes;

    interface Outgoing {
        void send(MessageProducer producer) throws JMSException;
    }

    Conversion(AllowedClasses allowed, long maxBytes) {
        this.bodies = new Bodies(allowed, maxBytes);
        this.maxBytes = maxBytes;
    }

    /** A {@code Failure} is the message's fault, and a {@code JMSException} the session's. */
    Outgoing toJms(Session session, byte[] encoded) throws Failure, JMSException {
        Map<?, ?> fields = (Map<?, ?>) Values.decode(encoded);
        Message message = Bodies.create(session, (String) fields.get("kind"));
        try {
            bodies.write(message, fields.get("body"));
            for (Map.Entry<?, ?> property : ((Map<?, ?>) fields.get("properties")).entrySet()) {
                setProperty(message, (String) property.getKey(), property.getValue());
            }
            if (fields.get("correlation-id") != null) {
                message.setJMSCorrelationID((String) fields.get("correlation-id"));
            }
            if (fields.get("type") != null) {
                message.setJMSType((String) fields.get("type"));
            }
            if (fields.get("reply-to") != null) {
                setReplyTo(session, message, (String) fields.get("reply-to"));
            }
        } catch (JMSException | RuntimeException error) {
            throw new Failure("the provider refuses it: " + Provider.describe(error));
        }
        int mode = (Boolean) fields.get("persistent") ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
        long expiration = (Long) fields.get("expiration");
        long lifetime = expiration == 0 ? 0 : Math.max(1, expiration - System.currentTimeMillis());
        return producer -> producer.send(message, mode, (Integer) fields.get("priority"), lifetime);
    }

    byte[] fromJms(Message message) throws Failure {
        try {
            Map<String, Object> properties = new LinkedHashMap<>();
            for (Enumeration<?> names = message.getPropertyNames(); names.hasMoreElements(); ) {
                String name = (String) names.nextElement();
                properties.put(name, message.getObjectProperty(name));
            }
            Object keptReplyTo = properties.remove(REPLY_TO);
            Map<String, Object> fields = new HashMap<>();
            fields.put("id", message.getJMSMessageID());
            fields.put("correlation-id", message.getJMSCorrelationID());
            fields.put("type", message.getJMSType());
            fields.put("reply-to", message.getJMSReplyTo() == null ? keptReplyTo : address(message.getJMSReplyTo()));
            fields.put("persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT);
            fields.put("priority", message.getJMSPriority());
            fields.put("redelivered", message.getJMSRedelivered());
            fields.put("timestamp", message.getJMSTimestamp());
            fields.put("expiration", message.getJMSExpiration());
            fields.put("properties", properties);
            bodies.read(message, fields);
            byte[] encoded = Values.encode(fields);
            Bodies.checkSize(encoded.length, maxBytes);
            return encoded;
        } catch (JMSException | RuntimeException error) {
            throw new Failure("cannot read it: " + Provider.describe(error));
        }
    }

    private static void setProperty(Message message, String name, Object value) throws Failure {
        try {
            message.setObjectProperty(name, value);
        } catch (JMSException | RuntimeException error) {
            // Names that start so are some provider's own, and this one need not let a client set them.
            if (!name.startsWith("JMS")) {
                throw new Failure("the provider refuses its property `" + name + "`: " + Provider.describe(error));
            }
        }
    }

    private static void setReplyTo(Session session, Message message, String address) throws JMSException {
        String name = address.substring(address.indexOf(':') + 1);
        try {
            message.setJMSReplyTo(address.startsWith(TOPIC) ? session.createTopic(name) : session.createQueue(name));
        } catch (JMSException | RuntimeException noSuchDestination) {
            message.setStringProperty(REPLY_TO, address);
        }
    }

    private static String address(Destination destination) throws JMSException {
        if (destination instanceof Queue) {
            return QUEUE + ((Queue) destination).getQueueName();
        }
        return destination instanceof Topic ? TOPIC + ((Topic) destination).getTopicName() : QUEUE + destination;
    }
}
