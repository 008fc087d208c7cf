package apus.jndi;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import javax.naming.NamingException;
import org.apache.qpid.proton.amqp.messaging.AmqpValue;
import org.apache.qpid.proton.amqp.messaging.Section;

/** A row of a listing: a name as one router has it. */
final class Claim {
    private static final int FIELDS = 5;

    final String name;
    final String router;
    final String type;
    final String address;

    private Claim(List<?> row) {
        name = String.valueOf(row.get(0));
        router = String.valueOf(row.get(1));
        type = String.valueOf(row.get(2));
        address = String.valueOf(row.get(3));
    }

    static List<Claim> allIn(Section body) throws NamingException {
        Object rows = body instanceof AmqpValue ? ((AmqpValue) body).getValue() : null;
        if (!(rows instanceof List)) {
            throw malformed();
        }
        List<Claim> claims = new ArrayList<>();
        for (Object row : (List<?>) rows) {
            if (!(row instanceof List) || ((List<?>) row).size() < FIELDS) {
                throw malformed();
            }
            claims.add(new Claim((List<?>) row));
        }
        return claims;
    }

    private static NamingException malformed() {
        return new NamingException("the router's listing is malformed; use the provider jar that came with the router");
    }

    /**
     * The destination that a lookup on router {@code asked} would give, or null if only a lookup can tell:
     * a listing has no route costs, and does not follow every alias.
     */
    static Claim certainWinner(List<Claim> rivals, String asked) {
        List<Claim> local = rivals.stream().filter(claim -> claim.router.equals(asked)).collect(Collectors.toList());
        List<Claim> candidates = local.isEmpty() ? rivals : local;
        Claim first = candidates.get(0);
        boolean agree = candidates.stream()
                .allMatch(claim -> claim.type.equals(first.type) && claim.address.equals(first.address));
        boolean isDestination = first.type.equals("queue") || first.type.equals("topic");
        // A lookup of `name@router` goes to that router, not to another that lists it as a remote queue.
        boolean isAsked = !local.isEmpty() || !first.name.contains("@");
        return agree && isDestination && isAsked ? first : null;
    }
}
