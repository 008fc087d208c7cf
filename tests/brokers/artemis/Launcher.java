import java.io.File;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.impl.AddressInfo;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;

/** Runs Artemis with one AMQP acceptor. The arguments are its address and its data directory. */
final class Launcher implements Commands {
    private final ActiveMQServer server;

    private Launcher(ActiveMQServer server) {
        this.server = server;
    }

    public static void main(String[] arguments) throws Exception {
        Configuration configuration = new ConfigurationImpl()
                .addAcceptorConfiguration("amqp", "tcp://" + arguments[0] + "?protocols=AMQP")
                .setJMXManagementEnabled(false)
                .setJournalType(JournalType.NIO)
                .setJournalFileSize(4 << 20)
                .setJournalBufferTimeout_NIO(100_000)
                // What is written survives kill -9 without a sync.
                .setJournalDatasync(false)
                .setMaxDiskUsage(-1)
                .addAddressSetting("#", new AddressSettings()
                        .setAutoCreateAddresses(false)
                        .setAutoCreateQueues(false)
                        .setDeadLetterAddress(SimpleString.of("DLQ")))
                .addQueueConfiguration(QueueConfiguration.of("DLQ").setRoutingType(RoutingType.ANYCAST));
        configuration.setBrokerInstance(new File(arguments[1]));
        ActiveMQServer server = ActiveMQServers.newActiveMQServer(configuration, null, new Users(), true);
        server.start();
        Commands.serve(new Launcher(server));
    }

    @Override
    public Object run(String command, String name) throws Exception {
        SimpleString address = SimpleString.of(name);
        switch (command) {
            case "create-queue":
                server.addAddressInfo(new AddressInfo(address, RoutingType.ANYCAST));
                return server.createQueue(QueueConfiguration.of(name).setRoutingType(RoutingType.ANYCAST)).getName();
            case "create-topic":
                return server.addAddressInfo(new AddressInfo(address, RoutingType.MULTICAST));
            case "delete-queue":
                server.destroyQueue(address, null, false, true);
                server.removeAddressInfo(address, null, true);
                return name;
            case "depth":
                return server.locateQueue(address).getMessageCount();
            case "consumers":
                return server.locateQueue(address).getConsumerCount();
            case "subscriptions":
                return server.getPostOffice().listQueuesForAddress(address).stream()
                        .filter(queue -> queue.isDurable())
                        .map(queue -> queue.getName().toString())
                        .collect(Collectors.joining(" "));
            default:
                throw new IllegalArgumentException(command);
        }
    }

    private static final class Users implements ActiveMQSecurityManager {
        @Override
        public boolean validateUser(String user, String password) {
            return Commands.admits(user, password);
        }

        @Override
        public boolean validateUserAndRole(String user, String password, Set<Role> roles, CheckType type) {
            return Commands.admits(user, password);
        }
    }
}
