import java.io.File;
import java.util.List;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.core.config.BridgeConfiguration;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.CoreAddressConfiguration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.io.aio.AIOSequentialFileFactory;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;

/**
 * Runs Artemis for the benchmark, as `artemis create` would set it up. The arguments are its address, its data
 * directory, its buffer time-out in nanoseconds, and perhaps the address of a broker that gets its queue's messages.
 */
final class Contender {
    private static final String ACCEPTOR = "?protocols=AMQP,CORE;useEpoll=true;amqpCredits=1000;amqpLowCredits=300;"
            + "tcpSendBufferSize=1048576;tcpReceiveBufferSize=1048576";

    private Contender() {}

    public static void main(String[] arguments) throws Exception {
        if (!AIOSequentialFileFactory.isSupported()) {
            throw new IllegalStateException("libaio is missing, and Artemis would fall back to another journal");
        }
        Configuration configuration = new ConfigurationImpl()
                .addAcceptorConfiguration("all", "tcp://" + arguments[0] + ACCEPTOR)
                .setSecurityEnabled(false)
                .setJMXManagementEnabled(false)
                .setJournalType(JournalType.ASYNCIO)
                .setJournalDatasync(true)
                .setJournalPoolFiles(10)
                .setJournalBufferTimeout_AIO(Integer.parseInt(arguments[2]))
                .setJournalBufferTimeout_NIO(Integer.parseInt(arguments[2]))
                .setMaxDiskUsage(-1)
                .addQueueConfiguration(QueueConfiguration.of("bench").setRoutingType(RoutingType.ANYCAST))
                .addAddressConfiguration(
                        new CoreAddressConfiguration().setName("news").addRoutingType(RoutingType.MULTICAST));
        configuration.setBrokerInstance(new File(arguments[1]));
        if (arguments.length > 3) {
            configuration.addConnectorConfiguration("far", "tcp://" + arguments[3]);
            configuration.getBridgeConfigurations().add(new BridgeConfiguration()
                    .setName("link")
                    .setQueueName("bench")
                    .setForwardingAddress("bench")
                    .setStaticConnectors(List.of("far")));
        }
        ActiveMQServers.newActiveMQServer(configuration, true).start();
        System.out.println("ready");
    }
}
