import java.nio.charset.StandardCharsets;
import java.util.Scanner;

/** Administers a broker for a test: each line of standard input is a command and a name, and is answered. */
interface Commands {
    String USER = "bridge";
    String PASSWORD = "open sesame";

    Object run(String command, String name) throws Exception;

    /** The tests' own clients give no name. */
    static boolean admits(String user, String password) {
        return user == null || USER.equals(user) && PASSWORD.equals(password);
    }

    static void serve(Commands commands) {
        System.out.println("ready");
        for (Scanner input = new Scanner(System.in, StandardCharsets.UTF_8); input.hasNextLine(); ) {
            String[] line = input.nextLine().split("\t");
            try {
                System.out.println("answer\t" + commands.run(line[0], line[1]));
            } catch (Exception failure) {
                failure.printStackTrace();
                break;
            }
        }
        Runtime.getRuntime().halt(1);
    }
}
