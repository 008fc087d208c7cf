import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSContext;
import jakarta.jms.Queue;
import javax.naming.InitialContext;

/** Sends an order and receives it. The router's URL is in jndi.properties. */
public final class Orders {
    private Orders() {}

    public static void main(String[] arguments) throws Exception {
        InitialContext names = new InitialContext();
        ConnectionFactory factory = (ConnectionFactory) names.lookup("ConnectionFactory");
        Queue orders = (Queue) names.lookup("orders");
        try (JMSContext context = factory.createContext()) {
            context.createProducer().setProperty("amount", 3).send(orders, "green tea");
            System.out.println(context.createConsumer(orders, "amount > 1").receiveBody(String.class));
        }
        names.close();
    }
}
