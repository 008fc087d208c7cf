package apus.jndi;

import java.io.IOException;
import java.util.Arrays;
import javax.naming.AuthenticationException;
import javax.naming.AuthenticationNotSupportedException;
import javax.naming.NamingException;
import javax.naming.ServiceUnavailableException;
import org.apache.qpid.proton.engine.Sasl;

/** The SASL exchange: PLAIN if there is a user, else ANONYMOUS. */
final class Login {
    private Login() {}

    static void run(Sasl sasl, Wire wire, Settings settings, ProviderUrl.Router router)
            throws IOException, NamingException {
        sasl.client();
        wire.runUntil(() -> sasl.getRemoteMechanisms().length > 0);
        String mechanism = settings.user == null ? "ANONYMOUS" : "PLAIN";
        if (!Arrays.asList(sasl.getRemoteMechanisms()).contains(mechanism)) {
            String offer = router + " offers the logins "
                    + Arrays.toString(sasl.getRemoteMechanisms()) + ", not " + mechanism;
            throw settings.user == null
                    ? new AuthenticationException(offer + "; set java.naming.security.principal")
                    : new AuthenticationNotSupportedException(offer);
        }
        if (settings.user == null) {
            sasl.setMechanisms(mechanism);
        } else {
            sasl.plain(settings.user, settings.password);
        }
        wire.runUntil(() -> sasl.getOutcome() != Sasl.SaslOutcome.PN_SASL_NONE);
        if (sasl.getOutcome() == Sasl.SaslOutcome.PN_SASL_AUTH) {
            String who = settings.user == null ? "an anonymous login" : "user `" + settings.user + "`";
            throw new AuthenticationException(router + " refused " + who
                    + "; check java.naming.security.principal and java.naming.security.credentials");
        }
        if (sasl.getOutcome() != Sasl.SaslOutcome.PN_SASL_OK) {
            throw new ServiceUnavailableException(router + " cannot check logins now");
        }
    }
}
