"""The rules on readings of medical sensors."""

from pydantic import Field

from tocsin.config.base import Rule, Section, Share, Window


class SensorFault(Rule):
    cooldown_seconds: Window = Field(default=900, description="Least time between findings on one sensor")


class SensorSilent(Rule):
    seconds: Window = Field(default=600, description="Least time without a signal")
    intervals: float = Field(default=6, ge=2, description="Least number of the sensor's usual intervals without one")


class PatientDeterioration(Rule):
    sustained_seconds: Window = Field(default=900, description="How long a sign must hold")
    repeat_seconds: Window = Field(default=1800, description="A sign that still holds is reported again after so long")
    low_mean_pressure: float = Field(default=60, description="Hypotension is at most so many mmHg")
    low_spo2: float = Field(default=88, description="Hypoxaemia is at most so many per cent")
    high_heart_rate: float = Field(default=130, description="Tachycardia is at least so many beats a minute")
    low_heart_rate: float = Field(default=40, description="Bradycardia is at most so many beats a minute")
    high_respiration: float = Field(default=35, description="Tachypnoea is at least so many breaths a minute")
    high_temperature: float = Field(default=39.5, description="High fever is at least so many °C")
    decline: float = Field(
        default=0.2, gt=0, description="Rise of the heart rate, as a share of its usual value, that a second sign joins"
    )


class CompressionSettings(Section):
    explained: Share = Field(default=0.95, description="Share of the fleet's variance that a basis keeps")
    refit_error: float = Field(
        default=1, gt=0, description="Mean approximation error, in tolerances, past which the basis is refitted"
    )


class VitalsSettings(Section):
    sensor_fault: SensorFault = SensorFault()
    sensor_silent: SensorSilent = SensorSilent()
    patient_deterioration: PatientDeterioration = PatientDeterioration()
    compression: CompressionSettings = CompressionSettings()
