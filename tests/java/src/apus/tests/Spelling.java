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
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Enumeration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;

/** Values as {@code type:value}, and bodies as a field {@code body} with the elements in fields of their own. */
final class Spelling {
    private static final String ELEMENT = "element.";
    private static final Map<String, Function<String, Object>> PARSERS = Map.of(
            "string", text -> text,
            "boolean", Boolean::valueOf,
            "byte", Byte::valueOf,
            "short", Short::valueOf,
            "int", Integer::valueOf,
            "long", Long::valueOf,
            "float", Float::valueOf,
            "double", Double::valueOf,
            "char", text -> text.charAt(0),
            "binary", Spelling::decode);

    private Spelling() {}

    static Object value(String spelled) {
        String[] parts = spelled.split(":", 2);
        return parts[0].equals("null") ? null : PARSERS.get(parts[0]).apply(parts[1]);
    }

    static String of(Object value) {
        if (value == null) {
            return "null:";
        }
        if (value instanceof byte[]) {
            return "binary:" + encode((byte[]) value);
        }
        String type = value.getClass().getSimpleName().toLowerCase(Locale.ROOT);
        return Map.of("integer", "int", "character", "char").getOrDefault(type, type) + ":" + value;
    }

    static Message body(Session session, Map<String, String> fields)
            throws ClassNotFoundException, IOException, JMSException {
        String[] body = fields.get("body").split(":", 2);
        switch (body[0]) {
            case "text":
                return session.createTextMessage(body[1]);
            case "bytes":
                BytesMessage bytes = session.createBytesMessage();
                bytes.writeBytes(decode(body[1]));
                return bytes;
            case "object":
                ObjectInputStream object = new ObjectInputStream(new ByteArrayInputStream(decode(body[1])));
                return session.createObjectMessage((Serializable) object.readObject());
            case "map":
                MapMessage map = session.createMapMessage();
                for (String name : fields.keySet()) {
                    if (name.startsWith(ELEMENT)) {
                        map.setObject(name.substring(ELEMENT.length()), value(fields.get(name)));
                    }
                }
                return map;
            case "stream":
                StreamMessage stream = session.createStreamMessage();
                for (int index = 0; fields.containsKey(ELEMENT + index); index++) {
                    stream.writeObject(value(fields.get(ELEMENT + index)));
                }
                return stream;
            default:
                return session.createMessage();
        }
    }

    static List<String> ofBody(Message message) throws IOException, JMSException {
        List<String> fields = new ArrayList<>();
        if (message instanceof TextMessage) {
            fields.add("body=text:" + ((TextMessage) message).getText());
        } else if (message instanceof BytesMessage) {
            byte[] bytes = message.getBody(byte[].class);
            fields.add("body=bytes:" + (bytes == null ? "" : encode(bytes)));
        } else if (message instanceof ObjectMessage) {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            try (ObjectOutputStream object = new ObjectOutputStream(bytes)) {
                object.writeObject(((ObjectMessage) message).getObject());
            }
            fields.add("body=object:" + encode(bytes.toByteArray()));
        } else if (message instanceof MapMessage) {
            fields.add("body=map:");
            for (Enumeration<?> names = ((MapMessage) message).getMapNames(); names.hasMoreElements(); ) {
                String name = (String) names.nextElement();
                fields.add(ELEMENT + name + "=" + of(((MapMessage) message).getObject(name)));
            }
        } else if (message instanceof StreamMessage) {
            try {
                while (true) {
                    fields.add(ELEMENT + fields.size() + "=" + of(((StreamMessage) message).readObject()));
                }
            } catch (MessageEOFException end) {
                fields.add("body=stream:");
            }
        } else {
            fields.add("body=none:");
        }
        return fields;
    }

    private static byte[] decode(String text) {
        return Base64.getDecoder().decode(text);
    }

    private static String encode(byte[] bytes) {
        return Base64.getEncoder().encodeToString(bytes);
    }
}
