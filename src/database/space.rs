//! The free space on a Pod's volume, which Spilo's extension bg_mon reports.

use std::net::IpAddr;
use std::time::Duration;

use http_body_util::{BodyExt, Empty};
use hyper::{Request, header};
use hyper_util::rt::TokioIo;
use serde_json::{Deserializer, Value};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use crate::model::spilo::MONITOR_PORT;

const TIME_LIMIT: Duration = Duration::from_secs(2);
/// The disks come before the list of all connections, which can take megabytes.
const MAX_BYTES: usize = 64 << 10;

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Space {
    pub size: u64,
    pub free: u64,
}

impl Space {
    /// That of the fuller of the disks for data and WAL, from the start of bg_mon's report.
    pub fn read(report: &str) -> Option<Self> {
        let (_, rest) = report.split_once("\"disk_stats\":")?;
        let disks: Value = Deserializer::from_str(rest).into_iter().next()?.ok()?;
        let of_disk = |disk: &str| {
            let bytes = |key: &str| {
                disks[disk]["device"]["space"][key]
                    .as_u64()?
                    .checked_mul(1024)
            };
            Some(Self {
                size: bytes("total").filter(|size| *size > 0)?,
                free: bytes("left")?,
            })
        };
        let both = ["data", "wal"].into_iter().filter_map(of_disk);
        both.max_by_key(|space| space.used_permille())
    }

    pub fn used_permille(self) -> u64 {
        let used = u128::from(self.size.saturating_sub(self.free));
        (used * 1000).div_ceil(self.size.max(1).into()) as u64
    }

    pub async fn ask(address: IpAddr) -> Option<Self> {
        let report = tokio::time::timeout(TIME_LIMIT, start_of_report(address)).await;
        Self::read(&String::from_utf8_lossy(&report.ok()?.ok()?))
    }
}

async fn start_of_report(address: IpAddr) -> anyhow::Result<Vec<u8>> {
    let stream = TcpStream::connect((address, MONITOR_PORT)).await?;
    let request = Request::get("/")
        .header(header::HOST, stream.peer_addr()?.to_string())
        .body(Empty::<&[u8]>::new())?;
    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .max_buf_size(MAX_BYTES)
        .handshake(TokioIo::new(stream))
        .await?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
    let (mut body, mut start) = (sender.send_request(request).await?.into_body(), Vec::new());
    while start.len() < MAX_BYTES
        && let Some(frame) = body.frame().await
    {
        start.extend(frame?.into_data().unwrap_or_default());
    }
    Ok(start)
}

#[cfg(test)]
#[test]
fn the_fuller_disk_counts_and_the_rest_of_the_report_may_be_cut_off() {
    let disk = |left| format!(r#"{{"device": {{"space": {{"total": 1000, "left": {left}}}}}}}"#);
    let (data, wal) = (disk(500), disk(50));
    let report = format!(r#"{{"disk_stats": {{"data": {data}, "wal": {wal}}}, "processes": [{{"#);
    let space = Space::read(&report).unwrap();
    assert_eq!((space.free, space.used_permille()), (51_200, 950));
    assert_eq!(Space::read(r#"{"disk_stats": {"data": 1}}"#), None);
}
