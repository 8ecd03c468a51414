package tributary;

/** Takes a number from the switch, through the interface that its argument names. */
public final class Through {
    private Through() {}

    public static void main(String[] arguments) throws TribException {
        try (Client client = Client.connect(new ClientOptions().networkInterface(arguments[0]))) {
            System.out.println(client.openSpace().next("through"));
        }
    }
}
