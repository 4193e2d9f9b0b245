use crate::Program;
use crate::folder::Folder;
use crate::process::{Process, on_free_port};
use anyhow::Result;

const USER: &str = "shredlog";
const SECRET: &str = "only-for-tests";

/// A throwaway S3 server, with one bucket called `test`.
#[derive(Debug)]
pub struct Minio {
    // Declared first, so that the server ends before its folder goes.
    _process: Process,
    _folder: Folder,
    port: u16,
}

impl Minio {
    /// Starts it.
    pub fn start() -> Result<Self> {
        let (program, folder) = (Program::MINIO.locate()?, Folder::new()?);
        std::fs::create_dir_all(folder.path().join("data/test"))?;
        let (port, process) = on_free_port(|port| {
            let mut server = folder.command(&program);
            server.args([
                "server",
                "--certs-dir=certs",
                &format!("--address=127.0.0.1:{port}"),
                "data",
            ]);
            server.envs([("MINIO_ROOT_USER", USER), ("MINIO_ROOT_PASSWORD", SECRET)]);
            server.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")]);
            Process::start(&mut server, &folder, "API: http", "KILL")
        })?;
        Ok(Self { _process: process, _folder: folder, port })
    }

    /// The URL of a prefix in the bucket.
    pub fn url(&self, prefix: &str) -> String {
        format!("s3://test/{prefix}?endpoint=http://127.0.0.1:{}", self.port)
    }

    /// The variables that hold the access key and its secret.
    pub fn credentials(&self) -> [(String, String); 2] {
        [("AWS_ACCESS_KEY_ID", USER), ("AWS_SECRET_ACCESS_KEY", SECRET)]
            .map(|(k, v)| (k.into(), v.into()))
    }
}
