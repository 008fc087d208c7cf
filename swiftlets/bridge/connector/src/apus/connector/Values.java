package apus.connector;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The AMQP encoding of the types that JMS knows, and of lists and maps of them. */
public final class Values {
    private static final int MAX_DEPTH = 24;

    private static final int NULL = 0x40;
    private static final int TRUE = 0x41;
    private static final int FALSE = 0x42;
    private static final int LIST_0 = 0x45;
    private static final int BYTE = 0x51;
    private static final int SMALL_INT = 0x54;
    private static final int SMALL_LONG = 0x55;
    private static final int SHORT = 0x61;
    private static final int INT = 0x71;
    private static final int FLOAT = 0x72;
    private static final int CHAR = 0x73;
    private static final int LONG = 0x81;
    private static final int DOUBLE = 0x82;
    private static final int BINARY = 0xa0;
    private static final int STRING = 0xa1;
    private static final int LIST = 0xc0;
    private static final int MAP = 0xc1;
    /** Set in the last four where the size and the count take four bytes, not one. */
    private static final int WIDE = 0x10;

    private Values() {}

    public static Object decode(byte[] bytes) {
        return read(ByteBuffer.wrap(bytes));
    }

    /** Throws an {@code IllegalArgumentException} for a value of any other type. */
    public static byte[] encode(Object value) {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        write(out, value, 0);
        return out.toByteArray();
    }

    private static Object read(ByteBuffer in) {
        int code = in.get() & 0xff;
        switch (code) {
            case NULL:
                return null;
            case TRUE:
            case FALSE:
                return code == TRUE;
            case LIST_0:
                return List.of();
            case BYTE:
                return in.get();
            case SHORT:
                return in.getShort();
            case SMALL_INT:
                return (int) in.get();
            case INT:
                return in.getInt();
            case SMALL_LONG:
                return (long) in.get();
            case LONG:
                return in.getLong();
            case FLOAT:
                return in.getFloat();
            case DOUBLE:
                return in.getDouble();
            case CHAR:
                return (char) in.getInt();
            default:
                return readSized(in, code);
        }
    }

    private static Object readSized(ByteBuffer in, int code) {
        int size = readCount(in, code);
        switch (code & ~WIDE) {
            case BINARY:
            case STRING:
                byte[] bytes = new byte[size];
                in.get(bytes);
                return (code & ~WIDE) == BINARY ? bytes : new String(bytes, StandardCharsets.UTF_8);
            case LIST:
                List<Object> list = new ArrayList<>();
                for (int left = readCount(in, code); left > 0; left--) {
                    list.add(read(in));
                }
                return list;
            case MAP:
                Map<Object, Object> map = new LinkedHashMap<>();
                for (int left = readCount(in, code); left > 0; left -= 2) {
                    map.put(read(in), read(in));
                }
                return map;
            default:
                throw new IllegalArgumentException("the AMQP type " + code + " has no counterpart in JMS");
        }
    }

    private static int readCount(ByteBuffer in, int code) {
        return (code & WIDE) == 0 ? in.get() & 0xff : in.getInt();
    }

    private static void write(ByteArrayOutputStream out, Object value, int depth) {
        if (value == null) {
            out.write(NULL);
        } else if (value instanceof Boolean) {
            out.write((Boolean) value ? TRUE : FALSE);
        } else if (value instanceof Byte) {
            writeFixed(out, BYTE, (Byte) value, Byte.BYTES);
        } else if (value instanceof Short) {
            writeFixed(out, SHORT, (Short) value, Short.BYTES);
        } else if (value instanceof Integer) {
            writeFixed(out, INT, (Integer) value, Integer.BYTES);
        } else if (value instanceof Long) {
            writeFixed(out, LONG, (Long) value, Long.BYTES);
        } else if (value instanceof Float) {
            writeFixed(out, FLOAT, Float.floatToRawIntBits((Float) value), Float.BYTES);
        } else if (value instanceof Double) {
            writeFixed(out, DOUBLE, Double.doubleToRawLongBits((Double) value), Double.BYTES);
        } else if (value instanceof Character) {
            writeFixed(out, CHAR, (Character) value, Integer.BYTES);
        } else if (value instanceof byte[]) {
            writeSized(out, BINARY, (byte[]) value);
        } else if (value instanceof String) {
            writeSized(out, STRING, ((String) value).getBytes(StandardCharsets.UTF_8));
        } else if (value instanceof List) {
            writeCompound(out, LIST, (List<?>) value, depth);
        } else if (value instanceof Map) {
            List<Object> entries = new ArrayList<>();
            ((Map<?, ?>) value).forEach((key, entry) -> {
                entries.add(key);
                entries.add(entry);
            });
            writeCompound(out, MAP, entries, depth);
        } else {
            throw new IllegalArgumentException("a " + value.getClass().getName() + " is no JMS value");
        }
    }

    private static void writeFixed(ByteArrayOutputStream out, int code, long bits, int width) {
        out.write(code);
        for (int index = width - 1; index >= 0; index--) {
            out.write((int) (bits >> index * Byte.SIZE));
        }
    }

    private static void writeSized(ByteArrayOutputStream out, int code, byte[] bytes) {
        writeFixed(out, code | WIDE, bytes.length, Integer.BYTES);
        out.writeBytes(bytes);
    }

    private static void writeCompound(ByteArrayOutputStream out, int code, List<?> values, int depth) {
        if (depth == MAX_DEPTH) {
            throw new IllegalArgumentException("values are nested more than " + MAX_DEPTH + " deep");
        }
        ByteArrayOutputStream inner = new ByteArrayOutputStream();
        inner.writeBytes(ByteBuffer.allocate(Integer.BYTES).putInt(values.size()).array());
        for (Object value : values) {
            write(inner, value, depth + 1);
        }
        writeSized(out, code, inner.toByteArray());
    }
}
