# One run shows all that the tests look for. It prints its own answers, as "key=value".
require 'zlib'

def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond)

def spin(ms)
  finish = now + ms * 1_000_000
  while now < finish
    k = 0
    k += 1 while k < 20_000
  end
end

module Shop
  class Größe
    def unused
    end

    # So many instructions before its last line that their index needs a second block.
    def heavy
      a = [$a, $a, $a, $a, $a, $a, $a, $a, $a, $a, $a, $a, $a, $a, $a, $a, $a, $a, $a, $a, $a, $a]
      a = [a + a, a + a, a + a, a + a, a + a, a + a, a + a, a + a, a + a, a + a, a + a, a + a] if $a
      a = [a + a, a + a, a + a, a + a, a + a, a + a, a + a, a + a, a + a, a + a, a + a, a + a] if $a
      $heavy_line = __LINE__; spin(300)
    end

    def self.light
      [100].sort_by do |ms|
        spin(ms)
      end
    end
  end
end

def search
  list = Array.new(20_000) { |i| i.to_s }
  finish = now + 60_000_000
  list.include?('none') while now < finish
end

def compress
  text = Random.new(1).bytes(200_000)
  finish = now + 60_000_000
  Zlib::Deflate.deflate(text) while now < finish
end

def litter
  finish = now + 100_000_000
  GC.start while now < finish
end

def hoard
  Array.new(1_000_000) { Object.new }
end

def rest
  sleep 0.2
end

def work
  spin(60)
end

def scenes
  Shop::Größe.new.heavy
  Shop::Größe.light
  search
  compress
  litter
  $kept = hoard
  rest
  Thread.new { Fiber.new { work }.resume }.join
  puts "heavy_line=#{$heavy_line}"
end

def serve(capture)
  puts 'ready'
  $stdout.flush
  spin(5) until File.exist?(capture)
  3.times { Shop::Größe.light }
  rest
end

ARGV[0] == 'serve' ? serve(ARGV[1]) : scenes
