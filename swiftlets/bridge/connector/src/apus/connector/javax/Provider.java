package apus.connector.javax;

import apus.connector.Failure;
import apus.connector.Router;
import apus.connector.Settings;
import javax.jms.Connection;
import javax.jms.ConnectionFactory;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.JMSSecurityException;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.QueueConnection;
import javax.jms.QueueConnectionFactory;
import javax.jms.QueueSession;
import javax.jms.Session;
import javax.jms.Topic;
import javax.jms.TopicConnection;
import javax.jms.TopicConnectionFactory;
import javax.jms.TopicSession;

/** The connection and its one destination, used through the interfaces that {@code jms-mode} names. */
final class Provider {
    final boolean isTopic;

    private final Router router;
    private final Settings settings;
    private final boolean isPtp;
    private final boolean isPubsub;
    private final Destination destination;
    private final Connection connection;

    Provider(Router router, Settings settings, Object factory, Object destination) throws Failure {
        this.router = router;
        this.settings = settings;
        isPtp = settings.mode.equals("ptp");
        isPubsub = settings.mode.equals("pubsub");
        // Some providers have one class for both kinds.
        isTopic = isPubsub || !isPtp && destination instanceof Topic && !(destination instanceof Queue);
        if (isPtp || isPubsub) {
            Class<?> type = isPtp ? QueueConnectionFactory.class : TopicConnectionFactory.class;
            require(factory, "connection-factory-name", settings.factoryName, type);
        }
        require(destination, "destination-name", settings.destinationName, isTopic ? Topic.class : Queue.class);
        this.destination = (Destination) destination;
        try {
            connection = connect(factory);
            identify();
            connection.start();
            connection.setExceptionListener(error -> router.fail(describe(error)));
        } catch (JMSSecurityException error) {
            throw new Failure("the provider refuses the login; check `user-name` and `password`: " + describe(error));
        } catch (JMSException | RuntimeException error) {
            throw new Failure("cannot connect to the provider: " + describe(error));
        }
    }

    /** Older providers link the cause instead of chaining it. */
    static String describe(Throwable error) {
        Exception linked = error instanceof JMSException ? ((JMSException) error).getLinkedException() : null;
        boolean isChained = linked == null || error.getCause() != null;
        return Failure.describe(error) + (isChained ? "" : ": " + Failure.describe(linked));
    }

    /** Ends the process if it fails: not every provider reports a lost connection to the listener. */
    Session session(boolean isTransacted) throws JMSException {
        int mode = isTransacted ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE;
        try {
            if (isPtp) {
                return ((QueueConnection) connection).createQueueSession(isTransacted, mode);
            }
            if (isPubsub) {
                return ((TopicConnection) connection).createTopicSession(isTransacted, mode);
            }
            return connection.createSession(isTransacted, mode);
        } catch (JMSException | RuntimeException error) {
            router.fail("cannot open a session: " + describe(error));
            throw error;
        }
    }

    MessageProducer producer(Session session) throws JMSException {
        if (isPtp) {
            return ((QueueSession) session).createSender(queue());
        }
        if (isPubsub) {
            return ((TopicSession) session).createPublisher((Topic) destination);
        }
        return session.createProducer(destination);
    }

    MessageConsumer consumer(Session session, String selector) throws JMSException {
        if (isTopic) {
            return session.createDurableSubscriber((Topic) destination, settings.subscription, selector, false);
        }
        if (isPtp) {
            return ((QueueSession) session).createReceiver(queue(), selector);
        }
        return session.createConsumer(destination, selector);
    }

    Queue queue() {
        return (Queue) destination;
    }

    /** Rolls back what is open. If that fails, only the end of the connection can. */
    void close(Session session) {
        try {
            if (session != null) {
                session.close();
            }
        } catch (JMSException | RuntimeException error) {
            router.fail("cannot close a session: " + describe(error));
        }
    }

    void close() throws JMSException {
        connection.close();
    }

    private void require(Object found, String key, String name, Class<?> type) throws Failure {
        if (!type.isInstance(found)) {
            String actual =
                    found instanceof Topic ? "Topic" : found instanceof Queue ? "Queue" : found.getClass().getName();
            throw new Failure("`jms-mode: " + settings.mode + "` needs a " + type.getSimpleName() + ", but `" + key
                    + "` `" + name + "` is a " + actual);
        }
    }

    private Connection connect(Object factory) throws JMSException {
        String user = settings.user;
        String password = settings.password;
        if (isPtp) {
            QueueConnectionFactory queues = (QueueConnectionFactory) factory;
            return user == null ? queues.createQueueConnection() : queues.createQueueConnection(user, password);
        }
        if (isPubsub) {
            TopicConnectionFactory topics = (TopicConnectionFactory) factory;
            return user == null ? topics.createTopicConnection() : topics.createTopicConnection(user, password);
        }
        ConnectionFactory any = (ConnectionFactory) factory;
        return user == null ? any.createConnection() : any.createConnection(user, password);
    }

    private void identify() throws JMSException {
        if (settings.clientId != null) {
            connection.setClientID(settings.clientId);
        } else if (isTopic) {
            try {
                connection.setClientID(settings.subscription);
            } catch (javax.jms.IllegalStateException factoryHasOne) {
                // The administrator's choice stands.
            }
        }
    }
}
