//! The yardstick's workloads on Tokio's work-stealing runtime.
//! usage: PROCS=N peer_tokio WORKLOAD [PORT]
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, future::Future, pin::Pin, process};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, Notify, Semaphore};

const MILLION: i64 = 1_000_000;
type Boxed = Pin<Box<dyn Future<Output = i64> + Send>>;

static COUNT: AtomicI64 = AtomicI64::new(0);

fn count_to_a_million(done: &Notify) {
    if COUNT.fetch_add(1, Relaxed) + 1 == MILLION {
        done.notify_one();
    }
}

async fn spawn() -> i64 {
    let done: &Notify = Box::leak(Box::default());
    for _ in 0..MILLION {
        tokio::spawn(async move { count_to_a_million(done) });
    }
    done.notified().await;
    COUNT.load(Relaxed)
}

async fn parked() -> i64 {
    let done: &Notify = Box::leak(Box::default());
    let gate: &Semaphore = Box::leak(Box::new(Semaphore::new(0)));
    for _ in 0..MILLION {
        tokio::spawn(async move {
            count_to_a_million(done);
            let _ = gate.acquire().await;
            count_to_a_million(done);
        });
    }
    done.notified().await;
    COUNT.store(0, Relaxed);
    gate.close();
    done.notified().await;
    COUNT.load(Relaxed)
}

fn skynet(first: i64, size: i64) -> Boxed {
    Box::pin(async move {
        if size == 1 {
            return first;
        }
        let children: [_; 10] =
            std::array::from_fn(|i| tokio::spawn(skynet(first + i as i64 * size / 10, size / 10)));
        let mut sum = 0;
        for child in children {
            sum += child.await.unwrap();
        }
        sum
    })
}

fn fib(n: i64) -> Boxed {
    Box::pin(async move {
        if n < 2 {
            return n;
        }
        let a = tokio::spawn(fib(n - 1));
        fib(n - 2).await + a.await.unwrap()
    })
}

async fn pingpong(with_deadline: bool) -> i64 {
    let (ping, mut pings) = mpsc::channel::<i64>(1);
    let (pong, mut pongs) = mpsc::channel(1);
    tokio::spawn(async move {
        while let Some(v) = pings.recv().await {
            pong.send(v + 1).await.unwrap();
        }
    });
    let mut v = 0;
    for _ in 0..MILLION {
        ping.send(v).await.unwrap();
        v = if with_deadline {
            tokio::time::timeout(Duration::from_secs(60), pongs.recv()).await.unwrap().unwrap()
        } else {
            pongs.recv().await.unwrap()
        };
    }
    v
}

async fn yielding() -> i64 {
    let one = || async {
        for _ in 0..100_000 {
            tokio::task::yield_now().await;
        }
        100_000
    };
    let mut total = 0;
    for task in (0..100).map(|_| tokio::spawn(one())).collect::<Vec<_>>() {
        total += task.await.unwrap();
    }
    total
}

async fn echo(port: String) -> i64 {
    let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await.unwrap();
    loop {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.set_nodelay(true).unwrap();
        tokio::spawn(async move {
            let mut buffer = [0; 4096];
            while let Ok(n @ 1..) = socket.read(&mut buffer).await {
                let _ = socket.write_all(&buffer[..n]).await;
            }
        });
    }
}

/// Echo, while ten times a second a task holds its thread for 50 ms.
async fn echo_beside_stalls(port: String, spins: bool) -> i64 {
    tokio::spawn(echo(port));
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        tokio::spawn(async move {
            let (start, length) = (Instant::now(), Duration::from_millis(50));
            if !spins {
                std::thread::sleep(length);
            }
            while start.elapsed() < length {}
        });
    }
}

fn main() {
    let workload: Boxed = match env::args().nth(1).unwrap().as_str() {
        "spawn" => Box::pin(spawn()),
        "parked" => Box::pin(parked()),
        "skynet" => skynet(0, MILLION),
        "fib" => fib(30),
        "pingpong" => Box::pin(pingpong(false)),
        "timeout" => Box::pin(pingpong(true)),
        "yield" => Box::pin(yielding()),
        "echo" => Box::pin(echo(env::args().nth(2).unwrap())),
        "latency_sleep" => Box::pin(echo_beside_stalls(env::args().nth(2).unwrap(), false)),
        "latency_spin" => Box::pin(echo_beside_stalls(env::args().nth(2).unwrap(), true)),
        _ => process::exit(3),
    };
    let procs = env::var("PROCS").unwrap().parse().unwrap();
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(procs).enable_all().build().unwrap();
    let start = Instant::now();
    let answer = runtime.block_on(runtime.spawn(workload)).unwrap();
    println!("{answer} {}", start.elapsed().as_secs_f64());
}
