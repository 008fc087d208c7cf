package apus.connector;

/** Says what went wrong in words for an operator. */
public final class Failure extends Exception {
    private static final long serialVersionUID = 1;
    private static final int MAX_CAUSES = 8;
    private static final int MAX_CHARACTERS = 2000;

    public Failure(String message) {
        super(message);
    }

    public Failure(String attempt, Throwable cause) {
        super(attempt + ": " + describe(cause));
    }

    /** The error and its causes on one line, without those that only repeat what is said already. */
    public static String describe(Throwable error) {
        StringBuilder text = new StringBuilder();
        boolean lacksClass = false;
        Throwable cause = error;
        for (int depth = 0; cause != null && depth < MAX_CAUSES; depth++, cause = cause.getCause()) {
            lacksClass |= cause instanceof ClassNotFoundException || cause instanceof NoClassDefFoundError;
            String message = cause.getMessage();
            if (message == null || text.indexOf(message) < 0) {
                text.append(depth == 0 ? "" : ": ");
                if (!(cause instanceof Failure)) {
                    text.append(cause.getClass().getSimpleName()).append(message == null ? "" : ": ");
                }
                text.append(message == null ? "" : message);
            }
        }
        text.setLength(Math.min(text.length(), MAX_CHARACTERS));
        return text + (lacksClass ? "; add the jar that has this class to `classpath`" : "");
    }
}
