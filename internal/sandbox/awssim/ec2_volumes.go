package awssim

import (
	"cmp"
	"slices"
	"time"
)

var volumeKind = kind{resourceType: "volume", idPrefix: "vol-", notFound: "InvalidVolume.NotFound", minPage: 5}

const gp3 = "gp3"

type blockDeviceMapping struct {
	DeviceName string     `required:"true"`
	Ebs        volumeSpec `required:"true"`
}

type volumeSpec struct {
	VolumeSize               int    `range:"1,65536"`
	VolumeType               string `enum:"standard,io1,io2,gp2,gp3,sc1,st1"`
	Iops                     int    `range:"100,256000"`
	Throughput               int    `range:"125,2000"`
	VolumeInitializationRate *int   `range:"100,300"`
	SnapshotID               string
	KmsKeyID                 string
	Encrypted                bool
	DeleteOnTermination      *bool
}

var invalidMapping = badRequest("InvalidBlockDeviceMapping")

// resolveDisks lays the launch's mappings over the image's.
func resolveDisks(l *launch) error {
	for _, disk := range l.image.BlockDeviceMapping {
		l.disks = append(l.disks, blockDeviceMapping{DeviceName: disk.DeviceName})
	}
	for _, mapping := range l.BlockDeviceMappings {
		if i := slices.IndexFunc(l.disks, func(d blockDeviceMapping) bool { return d.DeviceName == mapping.DeviceName }); i >= 0 {
			l.disks[i] = mapping
		} else {
			l.disks = append(l.disks, mapping)
		}
	}
	for i := range l.disks {
		var snapshot snapshotVolume
		if i < len(l.image.BlockDeviceMapping) {
			snapshot = l.image.BlockDeviceMapping[i].Ebs
		}
		if err := l.disks[i].Ebs.complete(snapshot); err != nil {
			return err
		}
	}
	return nil
}

// complete fills in defaults, given what the image has on that device, if anything.
func (v *volumeSpec) complete(snapshot snapshotVolume) error {
	// Snapshots other than images' are not simulated: any id is one of this size.
	const ownSnapshotGiB = 20
	if v.SnapshotID != "" && v.SnapshotID != snapshot.SnapshotID {
		snapshot.VolumeSize = cmp.Or(v.VolumeSize, ownSnapshotGiB)
	}
	v.SnapshotID = cmp.Or(v.SnapshotID, snapshot.SnapshotID)
	v.VolumeSize = cmp.Or(v.VolumeSize, snapshot.VolumeSize)
	v.VolumeType = cmp.Or(v.VolumeType, snapshot.VolumeType, "gp2")
	v.DeleteOnTermination = cmp.Or(v.DeleteOnTermination, new(true))
	provisioned := v.VolumeType == "io1" || v.VolumeType == "io2"
	switch {
	case v.VolumeSize == 0:
		return invalidMapping.errorf("The request must contain the parameter size or snapshotId")
	case v.VolumeSize < snapshot.VolumeSize:
		return invalidMapping.errorf("Volume of size %dGB is smaller than snapshot '%s', expect size >= %dGB", v.VolumeSize, v.SnapshotID, snapshot.VolumeSize)
	case provisioned && v.Iops == 0:
		return invalidCombination.errorf("The parameter iops must be specified for %s volumes.", v.VolumeType)
	case !provisioned && v.VolumeType != gp3 && v.Iops != 0:
		return invalidCombination.errorf("The parameter iops is not supported for %s volumes.", v.VolumeType)
	case v.VolumeType != gp3 && v.Throughput != 0:
		return invalidCombination.errorf("The parameter throughput is not supported for %s volumes.", v.VolumeType)
	case v.VolumeType == gp3:
		v.Iops, v.Throughput = cmp.Or(v.Iops, 3000), cmp.Or(v.Throughput, 125)
	}
	return nil
}

type volume struct {
	tagged
	VolumeID                 string `filter:"volume-id"`
	AvailabilityZone         string `filter:"availability-zone"`
	Status                   string `filter:"status"`
	Size                     int    `filter:"size"`
	VolumeType               string `filter:"volume-type"`
	SnapshotID               string `filter:"snapshot-id"`
	Encrypted                bool   `filter:"encrypted"`
	KmsKeyID                 string
	Iops                     *int
	Throughput               *int
	VolumeInitializationRate *int
	CreateTime               time.Time
	AttachmentSet            []volumeAttachment `filter:"attachment."`
}

type attachedVolume struct {
	VolumeID            string `filter:"volume-id"`
	Status              string `filter:"status"`
	AttachTime          time.Time
	DeleteOnTermination bool
}

type volumeAttachment struct {
	attachedVolume
	InstanceID string `filter:"instance-id"`
	Device     string `filter:"device"`
}

type instanceDisk struct {
	DeviceName string
	Ebs        attachedVolume
}

// unlessZero keeps a number that was not set off the wire.
func unlessZero(n int) *int {
	if n == 0 {
		return nil
	}
	return &n
}

func (s *Simulator) attachVolumes(inst *instance, l *launch) {
	for _, disk := range l.disks {
		spec := disk.Ebs
		attachment := attachedVolume{s.newID(volumeKind.idPrefix), attached, s.now, *spec.DeleteOnTermination}
		s.volumes[attachment.VolumeID] = &volume{
			tagged:                   tagged{mergeTags(l.tags[volumeKind.resourceType])},
			VolumeID:                 attachment.VolumeID,
			AvailabilityZone:         l.subnet.AvailabilityZone,
			Status:                   inUse,
			Size:                     spec.VolumeSize,
			VolumeType:               spec.VolumeType,
			SnapshotID:               spec.SnapshotID,
			Encrypted:                spec.Encrypted,
			KmsKeyID:                 spec.KmsKeyID,
			Iops:                     unlessZero(spec.Iops),
			Throughput:               unlessZero(spec.Throughput),
			VolumeInitializationRate: spec.VolumeInitializationRate,
			CreateTime:               s.now,
			AttachmentSet:            []volumeAttachment{{attachment, inst.InstanceID, disk.DeviceName}},
		}
		inst.BlockDeviceMapping = append(inst.BlockDeviceMapping, instanceDisk{disk.DeviceName, attachment})
		inst.facts.Disks = append(inst.facts.Disks, Disk{disk.DeviceName, spec.VolumeSize})
	}
}

func (s *Simulator) detachVolumes(inst *instance) {
	for _, disk := range inst.BlockDeviceMapping {
		if v := s.volumes[disk.Ebs.VolumeID]; disk.Ebs.DeleteOnTermination {
			delete(s.volumes, v.VolumeID)
		} else {
			v.Status, v.AttachmentSet = available, nil
		}
	}
	inst.BlockDeviceMapping = nil
}

type describeVolumesInput struct {
	listing
	IDs []string `wire:"VolumeId"`
}

type describeVolumesOutput struct {
	VolumeSet []*volume
	NextToken string
}

func (s *Simulator) describeVolumes(in *describeVolumesInput) (*describeVolumesOutput, error) {
	found, next, err := describe(volumeKind, s.volumes, in.IDs, in.listing)
	return &describeVolumesOutput{found, next}, err
}
