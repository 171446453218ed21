use redis::{Client, Commands, RedisResult, cmd};

pub fn fetch(url: &str) -> RedisResult<(u64, u64, Vec<u64>, Vec<u64>)> {
    let mut idgen = Client::open(url)?.get_connection()?;

    let order = idgen.incr("order", 1)?;
    let snowflake = cmd("IDGEN.SNOW").query(&mut idgen)?;

    let orders = cmd("IDGEN.SEG").arg("order").arg(3).query(&mut idgen)?;
    let snowflakes = cmd("IDGEN.SNOW").arg(3).query(&mut idgen)?;
    Ok((order, snowflake, orders, snowflakes))
}
