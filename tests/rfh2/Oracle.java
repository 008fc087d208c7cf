import com.ibm.mq.headers.MQRFH2;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Scanner;

/**
 * Reads and writes RFH2 headers with IBM's own class. It answers each line of its input with one line, and
 * bytes and texts are in base64.
 */
public final class Oracle {
    private static final Base64.Encoder BASE64 = Base64.getEncoder();

    private Oracle() {}

    public static void main(String[] arguments) throws Exception {
        for (Scanner input = new Scanner(System.in, StandardCharsets.UTF_8); input.hasNextLine(); ) {
            String[] words = input.nextLine().split(" ");
            int encoding = Integer.parseInt(words[1]);
            System.out.println(words[0].equals("read")
                    ? read(encoding, Base64.getDecoder().decode(words[2]))
                    : write(encoding, Integer.parseInt(words[2]), Integer.parseInt(words[3])));
        }
    }

    /** The format, the data that follows, and each value as `folder.name:Class:text`. */
    private static String read(int encoding, byte[] body) throws Exception {
        DataInputStream input = new DataInputStream(new ByteArrayInputStream(body));
        MQRFH2 header = new MQRFH2(input, encoding, 1208);
        StringBuilder answer = new StringBuilder();
        answer.append(header.getFormat().trim()).append('/').append(header.getEncoding());
        answer.append('/').append(header.getCodedCharSetId());
        answer.append(' ').append(BASE64.encodeToString(input.readAllBytes()));
        for (MQRFH2.Element folder : header.getFolders()) {
            for (MQRFH2.Element element : folder.getChildren()) {
                Object value = element.getValue();
                byte[] text = value instanceof byte[] ? (byte[]) value : ("" + value).getBytes(StandardCharsets.UTF_8);
                answer.append(String.format(" %s.%s:%s:%s", folder.getName(), element.getName(),
                        value == null ? "null" : value.getClass().getSimpleName(), BASE64.encodeToString(text)));
            }
        }
        return answer.toString();
    }

    /** Two chained headers, without the text that follows. */
    private static String write(int encoding, int headerCharset, int folderCharset) throws Exception {
        MQRFH2 command = new MQRFH2();
        command.setNameValueCCSID(folderCharset);
        command.setFormat("MQHRF2  ");
        command.setEncoding(encoding);
        command.setCodedCharSetId(headerCharset);
        command.setFieldValue("psc", "Command", "Publish");
        command.setFieldValue("psc", "Topic", "sales/eu");

        MQRFH2 header = new MQRFH2();
        header.setNameValueCCSID(folderCharset);
        header.setFormat("MQSTR   ");
        header.setEncoding(encoding);
        header.setCodedCharSetId(1208);
        header.setFieldValue("mcd", "Type", "order");
        header.setFieldValue("jms", "Cid", "c-1");
        header.setFieldValue("jms", "Rto", "queue:///replies");
        MQRFH2.Element user = header.getFolder("usr", true);
        user.addElement("string", " a<b&\"c' \u00e9\ud83d\ude00 ");
        user.addElement("boolean").setBooleanValue(true, true);
        user.addElement("byte").setByteValue((byte) -8, true);
        user.addElement("short").setShortValue((short) -16, true);
        user.addElement("int").setIntValue(32, true);
        user.addElement("long").setLongValue(Long.MIN_VALUE, true);
        user.addElement("float").setFloatValue(1.5f, true);
        user.addElement("double").setDoubleValue(1e300, true);
        user.addElement("infinite").setDoubleValue(Double.NEGATIVE_INFINITY, true);
        user.addElement("binary").setBytesValue(new byte[] {1, (byte) 0xab}, true);
        user.addElement("char").setCharValue('c', true);

        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        command.write(new DataOutputStream(bytes), encoding, headerCharset);
        header.write(new DataOutputStream(bytes), encoding, headerCharset);
        return BASE64.encodeToString(bytes.toByteArray());
    }
}
