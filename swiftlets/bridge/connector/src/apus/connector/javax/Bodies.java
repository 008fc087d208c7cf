package apus.connector.javax;

import apus.connector.AllowedClasses;
import apus.connector.Failure;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import javax.jms.BytesMessage;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageEOFException;
import javax.jms.ObjectMessage;
import javax.jms.Session;
import javax.jms.StreamMessage;
import javax.jms.TextMessage;

/** The five kinds of body. An object travels serialized, unless it is a plain value from an AMQP client. */
final class Bodies {
    private final AllowedClasses allowed;
    private final long maxBytes;

    Bodies(AllowedClasses allowed, long maxBytes) {
        this.allowed = allowed;
        this.maxBytes = maxBytes;
    }

    static Message create(Session session, String kind) throws JMSException {
        switch (kind) {
            case "text":
                return session.createTextMessage();
            case "bytes":
                return session.createBytesMessage();
            case "map":
                return session.createMapMessage();
            case "stream":
                return session.createStreamMessage();
            case "object":
                return session.createObjectMessage();
            default:
                return session.createMessage();
        }
    }

    static void checkSize(long bytes, long maxBytes) throws Failure {
        if (bytes > maxBytes) {
            throw new Failure("it has " + bytes + " bytes, and `max-message-size` allows " + maxBytes);
        }
    }

    void write(Message message, Object body) throws Failure, JMSException {
        if (body == null) {
            return;
        }
        if (message instanceof TextMessage) {
            ((TextMessage) message).setText((String) body);
        } else if (message instanceof BytesMessage) {
            ((BytesMessage) message).writeBytes((byte[]) body);
        } else if (message instanceof MapMessage) {
            for (Map.Entry<?, ?> entry : ((Map<?, ?>) body).entrySet()) {
                ((MapMessage) message).setObject((String) entry.getKey(), entry.getValue());
            }
        } else if (message instanceof StreamMessage) {
            for (Object item : (List<?>) body) {
                ((StreamMessage) message).writeObject(item);
            }
        } else {
            Object object = body instanceof byte[] ? deserialized((byte[]) body) : body;
            ((ObjectMessage) message).setObject((Serializable) object);
        }
    }

    /** Adds {@code kind} and {@code body} to the fields. */
    void read(Message message, Map<String, Object> fields) throws Failure, JMSException {
        if (message instanceof TextMessage) {
            fields.put("kind", "text");
            fields.put("body", ((TextMessage) message).getText());
        } else if (message instanceof BytesMessage) {
            fields.put("kind", "bytes");
            fields.put("body", bytes((BytesMessage) message));
        } else if (message instanceof MapMessage) {
            fields.put("kind", "map");
            fields.put("body", entries((MapMessage) message));
        } else if (message instanceof StreamMessage) {
            fields.put("kind", "stream");
            fields.put("body", items((StreamMessage) message));
        } else if (message instanceof ObjectMessage) {
            fields.put("kind", "object");
            fields.put("body", serialized(allowed.deserialize(((ObjectMessage) message)::getObject)));
        } else {
            fields.put("kind", "none");
        }
    }

    private byte[] bytes(BytesMessage message) throws Failure, JMSException {
        checkSize(message.getBodyLength(), maxBytes);
        byte[] bytes = new byte[Math.toIntExact(message.getBodyLength())];
        message.readBytes(bytes);
        return bytes;
    }

    private static Map<String, Object> entries(MapMessage message) throws JMSException {
        Map<String, Object> entries = new LinkedHashMap<>();
        for (Enumeration<?> names = message.getMapNames(); names.hasMoreElements(); ) {
            String name = (String) names.nextElement();
            entries.put(name, message.getObject(name));
        }
        return entries;
    }

    private static List<Object> items(StreamMessage message) throws JMSException {
        List<Object> items = new ArrayList<>();
        try {
            while (true) {
                items.add(message.readObject());
            }
        } catch (MessageEOFException end) {
            return items;
        }
    }

    private Object deserialized(byte[] bytes) throws Failure {
        return allowed.deserialize(() -> new ObjectInputStream(new ByteArrayInputStream(bytes)).readObject());
    }

    private static byte[] serialized(Object object) throws Failure {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(object);
        } catch (IOException error) {
            throw new Failure("cannot serialize its object", error);
        }
        return bytes.toByteArray();
    }
}
