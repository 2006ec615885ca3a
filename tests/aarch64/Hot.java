// Work for the JVM's compilers, with one right answer.
public class Hot {
  static int hot(int n) {
    return n < 2 ? n : hot(n - 1) + hot(n - 2);
  }

  public static void main(String[] arguments) {
    System.out.println(hot(36));
  }
}
