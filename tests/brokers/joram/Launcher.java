import fr.dyade.aaa.agent.AgentServer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.logging.LogManager;
import java.util.stream.Collectors;
import javax.jms.ConnectionFactory;
import org.objectweb.joram.client.jms.Destination;
import org.objectweb.joram.client.jms.Queue;
import org.objectweb.joram.client.jms.Topic;
import org.objectweb.joram.client.jms.admin.AdminModule;
import org.objectweb.joram.client.jms.admin.User;
import org.objectweb.joram.client.jms.tcp.TcpConnectionFactory;

/** Runs JORAM with one TCP service. The arguments are its address and its data directory. */
final class Launcher implements Commands {
    private final User bridge;

    private Launcher(User bridge) {
        this.bridge = bridge;
    }

    public static void main(String[] arguments) throws Exception {
        // It would log every message.
        LogManager.getLogManager().reset();
        String[] address = arguments[0].split(":");
        Files.writeString(Path.of(arguments[1], "a3servers.xml"), String.format("<config>"
                + "<property name='Transaction' value='fr.dyade.aaa.util.NTransaction'/>"
                + "<server id='0' name='S0' hostname='%s'>"
                + "<service class='org.objectweb.joram.mom.proxies.ConnectionManager' args='root root'/>"
                + "<service class='org.objectweb.joram.mom.proxies.tcp.TcpProxyService' args='%s %1$s'/>"
                + "</server></config>", address[0], address[1]));
        System.setProperty(AgentServer.CFG_DIR_PROPERTY, arguments[1]);
        AgentServer.init((short) 0, Path.of(arguments[1], "data").toString(), null);
        AgentServer.start();
        ConnectionFactory factory = TcpConnectionFactory.create(address[0], Integer.parseInt(address[1]));
        AdminModule.connect(factory, "root", "root");
        User.create("anonymous", "anonymous");
        Commands.serve(new Launcher(User.create(USER, PASSWORD)));
    }

    @Override
    public Object run(String command, String name) throws Exception {
        switch (command) {
            case "create-queue":
                return open(Queue.create(name));
            case "create-topic":
                return open(Topic.create(name));
            case "depth":
                return Queue.create(name).getPendingMessages();
            case "subscriptions":
                String topic = Topic.create(name).getName();
                return Arrays.stream(bridge.getSubscriptions())
                        .filter(subscription -> subscription.getTopicId().equals(topic))
                        .map(subscription -> subscription.getName())
                        .collect(Collectors.joining(" "));
            default:
                throw new IllegalArgumentException(command);
        }
    }

    private static String open(Destination destination) throws Exception {
        destination.setFreeReading();
        destination.setFreeWriting();
        return destination.getName();
    }
}
