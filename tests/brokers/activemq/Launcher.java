import jakarta.jms.InvalidDestinationException;
import java.io.File;
import java.util.stream.Collectors;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerPluginSupport;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.ConnectionContext;
import org.apache.activemq.broker.region.Destination;
import org.apache.activemq.broker.region.RegionBroker;
import org.apache.activemq.broker.region.TopicRegion;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;

/** Runs ActiveMQ Classic with one OpenWire connector. The arguments are its address and its data directory. */
final class Launcher implements Commands {
    private static final String DEAD_LETTERS = "ActiveMQ.DLQ";

    private final BrokerService broker = new BrokerService();

    private Launcher() {}

    public static void main(String[] arguments) throws Exception {
        KahaDBPersistenceAdapter store = new KahaDBPersistenceAdapter();
        store.setDirectory(new File(arguments[1], "kahadb"));
        store.setJournalMaxFileLength(4 << 20);

        Launcher launcher = new Launcher();
        BrokerService broker = launcher.broker;
        broker.setDataDirectory(arguments[1]);
        broker.setPersistenceAdapter(store);
        broker.setUseJmx(false);
        broker.setAdvisorySupport(false);
        broker.setPlugins(new BrokerPlugin[] {new Rules()});
        broker.addConnector("tcp://" + arguments[0]);
        broker.start();
        launcher.run("create-queue", DEAD_LETTERS);
        Commands.serve(launcher);
    }

    @Override
    public Object run(String command, String name) throws Exception {
        ConnectionContext admin = broker.getAdminConnectionContext();
        ActiveMQQueue queue = new ActiveMQQueue(name);
        switch (command) {
            case "create-queue":
                return broker.getBroker().addDestination(admin, queue, false).getName();
            case "create-topic":
                return broker.getBroker().addDestination(admin, new ActiveMQTopic(name), false).getName();
            case "delete-queue":
                // Any time-out but zero deletes it in spite of its consumers.
                broker.getBroker().removeDestination(admin, queue, 1);
                return name;
            case "depth":
                return broker.getDestination(queue).getDestinationStatistics().getMessages().getCount();
            case "consumers":
                return broker.getDestination(queue).getConsumers().size();
            case "subscriptions":
                TopicRegion topics = (TopicRegion) ((RegionBroker) broker.getRegionBroker()).getTopicRegion();
                return topics.getDurableSubscriptions().entrySet().stream()
                        .filter(entry -> entry.getValue().getActiveMQDestination().getPhysicalName().equals(name))
                        .map(entry -> entry.getKey().toString())
                        .collect(Collectors.joining(" "));
            default:
                throw new IllegalArgumentException(command);
        }
    }

    /** Checks passwords, and lets no client make a destination by using it. */
    private static final class Rules extends BrokerPluginSupport {
        @Override
        public void addConnection(ConnectionContext context, ConnectionInfo info) throws Exception {
            if (!Commands.admits(info.getUserName(), info.getPassword())) {
                throw new SecurityException("User name [" + info.getUserName() + "] or password is invalid.");
            }
            super.addConnection(context, info);
        }

        @Override
        public Destination addDestination(ConnectionContext context, ActiveMQDestination destination, boolean create)
                throws Exception {
            boolean isExempt = destination.isTemporary() || destination.getPhysicalName().startsWith("ActiveMQ.");
            if (context.getConnection() != null && !isExempt && !getDestinationMap().containsKey(destination)) {
                throw new InvalidDestinationException(destination + " does not exist");
            }
            return super.addDestination(context, destination, create);
        }
    }
}
