//! Trusting a server by the certificates in `sslrootcert`.
//!
//! The web's rules refuse what PostgreSQL's manual makes: a certificate that is its own authority, one of X.509
//! version 1, and a host that is only in the common name. So those three cases are handled here.

use std::error::Error as StdError;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::oid::{AssociatedOid, ObjectIdentifier};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::{BasicConstraints, NameConstraints, SubjectAltName};
use x509_cert::{Certificate, Version};

/// When the certificate must name the host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NameCheck {
    Always,
    /// A certificate that is itself in the file says which server is meant, by whatever name it is reached.
    UnlessPinned,
    Never,
}

#[derive(Debug)]
pub(super) struct NamedCertificates {
    certificates: Vec<Certificate>,
    authorities: RootCertStore,
    name_check: NameCheck,
    algorithms: WebPkiSupportedAlgorithms,
}

fn parsed(certificate: &CertificateDer<'_>) -> Result<Certificate, CertificateError> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)
}

fn encoded(part: &impl Encode) -> Result<Vec<u8>, CertificateError> {
    part.to_der().map_err(|_| CertificateError::BadEncoding)
}

fn key_of(certificate: &Certificate) -> Result<SubjectPublicKeyInfoDer<'static>, CertificateError> {
    encoded(&certificate.tbs_certificate.subject_public_key_info).map(Into::into)
}

fn has_extension(certificate: &Certificate, id: ObjectIdentifier) -> bool {
    certificate.tbs_certificate.extensions.iter().flatten().any(|extension| extension.extn_id == id)
}

/// Whether it may sign others, whatever names they have.
fn is_unconstrained_authority(certificate: &Certificate) -> bool {
    let is_authority = match certificate.tbs_certificate.get::<BasicConstraints>() {
        Ok(Some((_, constraints))) => constraints.ca,
        _ => certificate.tbs_certificate.subject == certificate.tbs_certificate.issuer,
    };
    is_authority && !has_extension(certificate, NameConstraints::OID)
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = certificate.tbs_certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet);
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired);
    }
    Ok(())
}

fn check_signature<'a>(
    signer: &Certificate,
    mut algorithms: impl Iterator<Item = &'a &'static dyn SignatureVerificationAlgorithm>,
    message: &[u8],
    signature: &[u8],
) -> Result<(), CertificateError> {
    let key = key_of(signer)?;
    let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
    let is_valid = algorithms.any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok());
    if is_valid { Ok(()) } else { Err(CertificateError::BadSignature) }
}

fn check_common_name(certificate: &Certificate, host: &ServerName<'_>) -> Result<(), CertificateError> {
    let mut attributes = certificate.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = attributes.find(|attribute| attribute.oid == COMMON_NAME);
    let name = String::from_utf8_lossy(common_name.map(|name| name.value.value()).unwrap_or_default());
    let wanted = host.to_str();
    let fits = match (name.strip_prefix("*."), wanted.split_once('.'), host) {
        (Some(domain), Some((_, parent)), ServerName::DnsName(_)) => domain.eq_ignore_ascii_case(parent),
        _ => name.eq_ignore_ascii_case(&wanted),
    };
    if fits {
        return Ok(());
    }
    Err(CertificateError::NotValidForNameContext { expected: host.to_owned(), presented: vec![name.into()] })
}

impl NamedCertificates {
    pub fn read(
        file: &str,
        name_check: NameCheck,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Result<Self, Box<dyn StdError>> {
        let found: Vec<_> = CertificateDer::pem_file_iter(file)?.collect::<Result<_, _>>()?;
        let certificates = found.iter().flat_map(parsed).collect();
        let mut authorities = RootCertStore::empty();
        authorities.add_parsable_certificates(found);
        if authorities.is_empty() {
            return Err("it holds no certificate in PEM".into());
        }
        Ok(Self { certificates, authorities, name_check, algorithms })
    }

    fn check_signed_by(&self, certificate: &Certificate, issuer: &Certificate) -> Result<(), CertificateError> {
        if certificate.tbs_certificate.issuer != issuer.tbs_certificate.subject || !is_unconstrained_authority(issuer) {
            return Err(CertificateError::UnknownIssuer);
        }
        // The library has each algorithm's identifier without the sequence around it.
        let named = x509_cert::der::Any::encode_from(&certificate.signature_algorithm);
        let named = named.map_err(|_| CertificateError::BadEncoding)?;
        let algorithms = self.algorithms.all.iter().filter(|algorithm| *algorithm.signature_alg_id() == *named.value());
        check_signature(issuer, algorithms, &encoded(&certificate.tbs_certificate)?, certificate.signature.raw_bytes())
    }

    /// Its issuer must be in the file itself.
    fn check_version_1(&self, certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
        check_dates(certificate, now)?;
        let is_trusted = self.certificates.iter().any(|issuer| self.check_signed_by(certificate, issuer).is_ok());
        if is_trusted { Ok(()) } else { Err(CertificateError::UnknownIssuer) }
    }

    /// Constraints on names are checked only on alternative names, so a common name would get past them.
    fn constrains_names(&self, intermediates: &[CertificateDer<'_>]) -> bool {
        let constrains = |authority: &Certificate| has_extension(authority, NameConstraints::OID);
        self.certificates.iter().any(constrains)
            || intermediates.iter().any(|sent| parsed(sent).map_or(true, |sent| constrains(&sent)))
    }
}

impl ServerCertVerifier for NamedCertificates {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let certificate = parsed(presented)?;
        let is_pinned = self.certificates.contains(&certificate);
        if is_pinned {
            check_dates(&certificate, now)?;
        } else if certificate.tbs_certificate.version == Version::V1 {
            self.check_version_1(&certificate, now)?;
        } else {
            let presented = ParsedCertificate::try_from(presented)?;
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&presented, &self.authorities, intermediates, now, algorithms)?;
        }
        match self.name_check {
            NameCheck::Never => {}
            NameCheck::UnlessPinned if is_pinned => {}
            _ if has_extension(&certificate, SubjectAltName::OID) || self.constrains_names(intermediates) => {
                verify_server_name(&ParsedCertificate::try_from(presented)?, host)?;
            }
            _ => check_common_name(&certificate, host)?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        check_signature(&parsed(presented)?, algorithms, message, signed.signature())?;
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &key_of(&parsed(presented)?)?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
